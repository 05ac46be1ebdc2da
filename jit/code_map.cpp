#include "jit/code_map.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>

namespace prof {
namespace {

/// For each piece of code, whether some of it shows at one of `moments`, or it came after them.
std::vector<bool> find_visible(const std::deque<Code>& codes, std::span<const Nanoseconds> moments) {
  std::vector<uint32_t> order(codes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](uint32_t index) { return codes[index].since; });
  std::vector<bool> visible(codes.size());
  std::array<Cover, 2> covers;  // By source.
  auto moment = moments.end();
  for (const uint32_t index : order | std::views::reverse) {
    const Code& code = codes[index];
    const auto first_after = std::ranges::lower_bound(moments, code.since);
    if (std::exchange(moment, first_after) != first_after) covers = {};
    Cover& cover = covers[static_cast<size_t>(code.source)];
    visible[index] = !cover.contains(code.range);
    // What has only moved away stays, or the next code at its address would count as the first, and be dated back.
    if (visible[index] && moment != moments.end() && !code.name.empty()) cover.add(code.range);
  }
  // Where there was nothing yet at a moment, the first code to come counts.
  Cover earlier;
  for (const uint32_t index : std::span(order).first(moments.size() > 1 ? order.size() : 0)) {
    const Code& code = codes[index];
    if (earlier.contains(code.range)) continue;
    if (code.since > moments.front()) visible[index] = true;
    if (!code.name.empty()) earlier.add(code.range);
  }
  return visible;
}

}  // namespace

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

std::string_view CodeMap::keep_file(std::string_view name) {
  const auto known = files_.find(name);
  return known != files_.end() ? *known : *files_.emplace(name).first;
}

CodeMap::Moves CodeMap::compact(std::span<const Nanoseconds> moments, const std::function<bool(const Code&)>& is_data) {
  const std::vector<bool> visible = find_visible(codes_, moments);
  const auto old_codes = std::exchange(codes_, {});
  const auto old_text = std::exchange(text_, {});
  const auto old_lines = std::exchange(lines_, {});
  Moves moves;
  for (size_t index = 0; index < old_codes.size(); ++index) {
    // The first tells which runtime wrote them.
    if (index > 0 && (!visible[index] || (is_data && is_data(old_codes[index])))) continue;
    Code code = old_codes[index];
    code.name = keep(code.name);
    if (code.lines != nullptr) code.lines = keep(*code.lines);
    const Code& kept = add(code);
    if (code.source == Code::Source::kDump) moves[&old_codes[index]] = &kept;
  }
  compacted_size_ = codes_.size();
  return moves;
}

bool CodeMap::has_whole_dump() const {
  const auto newest_first = codes_ | std::views::reverse;
  const auto last = std::ranges::find(newest_first, Code::Source::kMap, &Code::source);
  return last != newest_first.end() && std::ranges::any_of(newest_first, [&](const Code& code) {
           return code.source == Code::Source::kDump && code.range.start == last->range.start;
         });
}

void CodeMap::drop_rivals(std::vector<const Code*>& candidates) const {
  if (std::ranges::count(candidates, Code::Source::kDump, &Code::source) > 0)
    std::erase_if(candidates, [&](const Code* code) { return code->source == Code::Source::kMap && is_untimed(code); });
  std::erase_if(candidates, [&](const Code* code) { return code->name.empty() && is_untimed(code); });
  if (candidates.empty() || !is_untimed(candidates.front())) return;
  const auto is_alike = [&](const Code* code) { return code->name == candidates.front()->name; };
  candidates.erase(candidates.begin() + (std::ranges::all_of(candidates, is_alike) ? 1 : 0), candidates.end());
}

CodeTimeline CodeMap::timeline_of(std::vector<const Code*>& candidates, const Code* inherited) const {
  drop_rivals(candidates);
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
      const bool replaces = !found.empty() && !is_untimed(&code) && found.back()->since == code.since &&
                            found.back()->source == code.source;
      (replaces ? found.back() : found.emplace_back()) = &code;
    }
  }
  std::vector<CodeTimeline> timelines;
  timelines.reserve(addresses.size());
  static const Code unlisted{.name = "stub <unlisted>"};
  const bool knows_stubs = !stubs_.empty() && has_whole_dump();
  for (size_t index = 0; index < addresses.size(); ++index) {
    if (knows_stubs && candidates[index].empty() && stubs_.contains({addresses[index], addresses[index] + 1}))
      candidates[index].push_back(&unlisted);
    timelines.push_back(timeline_of(candidates[index], inherited.empty() ? nullptr : inherited[index]));
  }
  return timelines;
}

}  // namespace prof
