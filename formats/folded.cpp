#include "formats/folded.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include "core/base/text.h"

namespace prof {
namespace {

/// A last frame that ends in a space and a number would be read as a second count.
std::string without_trailing_number(std::string text) {
  const size_t last = text.find_last_not_of("0123456789. ");
  std::replace(text.begin() + static_cast<ptrdiff_t>(last + 1), text.end(), ' ', '_');
  return text;
}

/// The lines of a large profile take far more memory than the profile, so they are sorted as lists of numbers and
/// become text only on the way out. A token is a frame's text with the separator that follows it: an even one for a
/// caller, and the next odd one for the same frame as a leaf.
class Folder {
 public:
  Folder(const Profile& profile, const View& view)
      : profile_(profile), view_(view), seam_(token_of(std::string(kStitchedLabel))) {
    add_threads();
    for (const Location& location : profile.locations) {
      first_token_.push_back(static_cast<uint32_t>(location_tokens_.size()));
      add_location(location);
    }
    first_token_.push_back(static_cast<uint32_t>(location_tokens_.size()));
  }

  void write(const ByteSink& out) {
    std::vector<uint32_t> by_rank(texts_.size());
    std::iota(by_rank.begin(), by_rank.end(), 0);
    std::ranges::sort(by_rank, {}, [&](uint32_t token) -> const std::string& { return texts_[token]; });
    std::vector<uint32_t> rank(texts_.size());
    for (uint32_t index = 0; index < by_rank.size(); ++index) rank[by_rank[index]] = index;

    const size_t value = profile_.value_index(view_.value);
    std::vector<std::pair<std::vector<uint32_t>, int64_t>> lines;
    std::vector<uint32_t> tokens;
    for (const Sample& sample : profile_.samples) {
      if (sample.values[value] == 0 || sample.locations.empty()) continue;
      list_tokens(sample, tokens);
      for (uint32_t& token : tokens) token = rank[token];
      lines.emplace_back(tokens, sample.values[value]);
    }
    std::ranges::sort(lines);

    constexpr size_t kChunk = 64 << 10;
    std::string text;
    for (auto line = lines.begin(); line != lines.end();) {
      const std::vector<uint32_t>& ranks = line->first;
      int64_t total = 0;
      for (; line != lines.end() && line->first == ranks; ++line) total += line->second;
      for (const uint32_t each : ranks) text += texts_[by_rank[each]];
      (text += std::to_string(total)) += '\n';
      if (text.size() < kChunk && line != lines.end()) continue;
      out(text);
      text.clear();
    }
  }

 private:
  uint32_t token_of(std::string frame) {
    std::ranges::replace(frame, ';', ':');  // The format has no escapes.
    const auto [known, is_new] = tokens_.try_emplace(frame, static_cast<uint32_t>(texts_.size()));
    if (is_new) texts_.insert(texts_.end(), {frame + ';', frame + ' '});
    return known->second;
  }

  /// A thread's id is shown only where its name does not tell it apart, so that two runs can still be compared.
  void add_threads() {
    std::map<std::tuple<int32_t, std::string_view, std::string_view>, std::pair<int32_t, bool>> first_and_shared;
    for (const Sample& sample : profile_.samples) {
      const Thread& thread = profile_.threads[sample.thread];
      auto& [first, shared] =
          first_and_shared.try_emplace({thread.pid, thread.process_name, thread.name}, thread.tid, false).first->second;
      shared |= first != thread.tid;
    }
    for (const Thread& thread : profile_.threads) {
      std::vector<uint32_t>& tokens = thread_tokens_.emplace_back();
      if (!thread.process_name.empty()) tokens.push_back(token_of(thread.process_name));
      if (!view_.threads || thread.name.empty()) continue;
      const bool is_shared = first_and_shared[{thread.pid, thread.process_name, thread.name}].second;
      tokens.push_back(token_of(is_shared ? fmt::format("{} ({})", thread.name, thread.tid) : thread.name));
    }
  }

  void add_location(const Location& location) {
    const std::string_view path = profile_.path_of(location);
    for (const Line& line : location.lines | std::views::reverse) {
      const Function& function = profile_.functions[line.function];
      const bool is_inlined = &line != &location.lines.back();
      if (is_inlined && !view_.inlines) break;
      std::string frame = function.name;
      if (view_.lines && line.number != 0) frame += fmt::format(" ({}:{})", base_name(function.file), line.number);
      frame = without_trailing_number(std::move(frame));
      if (path == kKernelPath) {
        frame += "_[k]";
      } else if (view_.annotate && (is_inlined || path == kJitPath)) {
        frame += is_inlined ? "_[i]" : "_[j]";
      }
      location_tokens_.push_back(token_of(std::move(frame)));
    }
  }

  void list_tokens(const Sample& sample, std::vector<uint32_t>& tokens) const {
    tokens = thread_tokens_[sample.thread];
    for (size_t depth = sample.locations.size(); depth > 0; --depth) {
      if (view_.annotate && sample.stitch != Stitch::kNone && depth == sample.seam) tokens.push_back(seam_);
      const uint32_t location = sample.locations[depth - 1];
      for (uint32_t i = first_token_[location]; i < first_token_[location + 1]; ++i)
        tokens.push_back(location_tokens_[i]);
    }
    ++tokens.back();
  }

  const Profile& profile_;
  const View& view_;
  std::vector<std::string> texts_;
  absl::flat_hash_map<std::string, uint32_t> tokens_;
  uint32_t seam_;
  std::vector<std::vector<uint32_t>> thread_tokens_;
  /// The tokens of location i, outermost first, are location_tokens_[first_token_[i], first_token_[i + 1]).
  std::vector<uint32_t> location_tokens_;
  std::vector<uint32_t> first_token_;
};

}  // namespace

void write_folded(const Profile& profile, const View& view, const ByteSink& out) { Folder(profile, view).write(out); }

}  // namespace prof
