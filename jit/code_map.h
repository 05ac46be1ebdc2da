// What one process's runtime has said about its generated code, over address and time.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "core/base/address.h"
#include "core/base/clock.h"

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

/// It only collects, in any order, and works out the answers when they are asked for. Pointers into it last as long as
/// it does.
class CodeMap {
 public:
  const Code& add(const Code& code);
  /// A copy that lasts as long as the map.
  std::string_view keep(std::string_view text);
  const std::vector<CodeLine>* keep(std::vector<CodeLine> lines) { return &lines_.emplace_back(std::move(lines)); }

  const std::deque<Code>& all() const { return codes_; }

  /// One for each of `addresses`, which are sorted. At each time the latest code announced by then counts: from the
  /// jitdump if it has any, unless the perf map went on after the dump's end. Before any announcement, `inherited`
  /// counts (one for each address, or none at all), and failing that the first code announced later.
  std::vector<CodeTimeline> timelines(std::span<const ProcessAddress> addresses,
                                      std::span<const Code* const> inherited = {}) const;

 private:
  CodeTimeline timeline_of(std::vector<const Code*>& candidates, const Code* inherited) const;

  std::deque<Code> codes_;
  std::deque<std::string> text_;  ///< Blocks that never grow past their first capacity.
  std::deque<std::vector<CodeLine>> lines_;
  Nanoseconds dump_end_ = INT64_MIN;
};

}  // namespace prof
