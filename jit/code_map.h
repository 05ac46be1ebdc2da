// What one process's runtime has said about its generated code, over address and time.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/base/address.h"
#include "core/base/clock.h"
#include "jit/cover.h"

namespace prof {

struct CodeLine {
  uint64_t offset = 0;  ///< From the code's start. The line holds up to the next one's offset.
  uint32_t number = 0;
  std::string_view file;
};

struct Code {
  enum class Source : uint8_t { kDump, kMap };

  ProcessRange range;
  /// When it came to be there. A perf map has no times, so this is then the last moment it was known not to be listed.
  Nanoseconds since = 0;
  std::string_view name;  ///< Empty where code has moved away.
  const std::vector<CodeLine>* lines = nullptr;
  Source source = Source::kMap;
};

/// What lay at one address: each piece of code from its time until the next one's. The first time is the earliest
/// there is. A null stands for unknown code.
using CodeTimeline = std::vector<std::pair<Nanoseconds, const Code*>>;

const Code* code_at(const CodeTimeline& timeline, Nanoseconds time);

/// It only collects, in any order, and works out the answers when they are asked for. Pointers into it last until
/// compact().
class CodeMap {
 public:
  const Code& add(const Code& code);
  /// A copy for the code that is added next.
  std::string_view keep(std::string_view text);
  const std::vector<CodeLine>* keep(std::vector<CodeLine> lines) { return &lines_.emplace_back(std::move(lines)); }

  /// A copy of a source file's name, which lasts as long as the map.
  std::string_view keep_file(std::string_view name);

  /// The times of code from `source` cannot be compared with the samples'. Where two functions have had one address,
  /// neither is then named.
  void distrust_times(Code::Source source) { is_untimed_[static_cast<size_t>(source)] = true; }

  /// All that runs in `range` is a function that the runtime lists, or else a stub. That shows for as long as the
  /// jitdump has kept up with the perf map.
  void add_stubs(ProcessRange range) { stubs_.add(range); }

  const std::deque<Code>& all() const { return codes_; }

  /// Whether it has grown enough since the last compact() to make another worth its cost.
  bool is_worth_compacting() const { return codes_.size() > compacted_size_ + compacted_size_ / 8 + 1000; }
  /// Where each piece of a jitdump's code that is kept has gone.
  using Moves = absl::flat_hash_map<const Code*, const Code*>;
  /// Drops code that later code has replaced, so that only questions about one of `moments`, which are sorted, or
  /// about times after the last of them, still get their answers. Also drops what `is_data` is true of.
  Moves compact(std::span<const Nanoseconds> moments, const std::function<bool(const Code&)>& is_data = {});

  /// One for each of `addresses`, which are sorted. At each time the latest code announced by then counts: from the
  /// jitdump if it has any, unless the perf map went on after the dump's end. Before any announcement, `inherited`
  /// counts (one for each address, or none at all), and failing that the first code announced later.
  std::vector<CodeTimeline> timelines(std::span<const ProcessAddress> addresses,
                                      std::span<const Code* const> inherited = {}) const;

 private:
  bool is_untimed(const Code* code) const { return is_untimed_[static_cast<size_t>(code->source)]; }
  bool has_whole_dump() const;
  void drop_rivals(std::vector<const Code*>& candidates) const;
  CodeTimeline timeline_of(std::vector<const Code*>& candidates, const Code* inherited) const;

  std::deque<Code> codes_;
  std::deque<std::string> text_;  ///< Blocks that never grow past their first capacity.
  std::deque<std::vector<CodeLine>> lines_;
  std::set<std::string, std::less<>> files_;
  Cover stubs_;
  std::array<bool, 2> is_untimed_{};  ///< By source.
  size_t compacted_size_ = 0;
  Nanoseconds dump_end_ = INT64_MIN;
};

}  // namespace prof
