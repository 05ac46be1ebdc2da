#include "jit/code_map.h"

#include <algorithm>

namespace prof {

const Code* code_at(const CodeTimeline& timeline, Nanoseconds time) {
  return std::prev(std::ranges::upper_bound(timeline, time, {}, &CodeTimeline::value_type::first))->second;
}

const Code& CodeMap::add(const Code& code) {
  if (code.source == Code::Source::kDump) dump_end_ = std::max(dump_end_, code.since);
  return codes_.emplace_back(code);
}

std::string_view CodeMap::keep(std::string_view text) {
  constexpr size_t kBlockSize = 64 << 10;
  if (text_.empty() || text_.back().capacity() - text_.back().size() < text.size()) {
    text_.emplace_back().reserve(std::max(kBlockSize, text.size()));
  }
  std::string& block = text_.back();
  return std::string_view(block += text).substr(block.size() - text.size());
}

CodeTimeline CodeMap::timeline_of(std::vector<const Code*>& candidates, const Code* inherited) const {
  std::ranges::stable_sort(candidates, {}, &Code::since);
  CodeTimeline timeline{{INT64_MIN, inherited}};
  const Code* dumped = nullptr;
  const Code* listed = nullptr;
  for (const Code* code : candidates) {
    (code->source == Code::Source::kDump ? dumped : listed) = code;
    const bool dump_counts =
        dumped != nullptr && !dumped->name.empty() && (listed == nullptr || listed->since <= dump_end_);
    const Code* current = dump_counts ? dumped : listed;
    if (timeline.back().first == code->since) timeline.pop_back();
    if (timeline.empty() || timeline.back().second != current) timeline.emplace_back(code->since, current);
  }
  // Runtimes may announce code after it has begun to run.
  if (timeline.size() > 1 && timeline[0].second == nullptr) {
    timeline.erase(timeline.begin());
    timeline[0].first = INT64_MIN;
  }
  return timeline;
}

// There are far fewer sampled addresses than pieces of code, so the pieces are neither sorted nor indexed.
std::vector<CodeTimeline> CodeMap::timelines(std::span<const ProcessAddress> addresses,
                                             std::span<const Code* const> inherited) const {
  std::vector<std::vector<const Code*>> candidates(addresses.size());
  for (const Code& code : codes_) {
    auto address = std::ranges::lower_bound(addresses, code.range.start);
    for (; address != addresses.end() && *address < code.range.end; ++address) {
      std::vector<const Code*>& found = candidates[static_cast<size_t>(address - addresses.begin())];
      const bool replaces = !found.empty() && found.back()->since == code.since && found.back()->source == code.source;
      (replaces ? found.back() : found.emplace_back()) = &code;
    }
  }
  std::vector<CodeTimeline> timelines;
  timelines.reserve(addresses.size());
  for (size_t index = 0; index < addresses.size(); ++index) {
    timelines.push_back(timeline_of(candidates[index], inherited.empty() ? nullptr : inherited[index]));
  }
  return timelines;
}

}  // namespace prof
