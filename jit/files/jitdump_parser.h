// Reads a jitdump as it is being written.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "jit/files/dump_clock.h"
#include "jit/files/unwind_records.h"

namespace prof {

class JitdumpParser {
 public:
  JitdumpParser(CodeMap& map, UnwindRecords& unwinding, const CycleClock& cycles)
      : map_(map), unwinding_(unwinding), clock_(cycles) {}

  DumpClock& clock() { return clock_; }

  /// Takes the next bytes of the file. They may end anywhere.
  void feed(std::string_view bytes);
  /// There will be no more.
  void finish();

  /// After the map has been compacted.
  void follow(const CodeMap::Moves& moves);

  /// The first thing that was wrong with the file; empty if nothing was.
  const std::string& problem() const { return problem_; }

 private:
  class Fields;
  enum class State : uint8_t { kHeader, kRecords, kSearching, kRefused };
  struct PendingLine {
    uint64_t address = 0;
    CodeLine line;
  };

  /// Each takes what it can from the start of `bytes`, and returns how much that was; 0 if it needs more.
  size_t take_header(Bytes bytes);
  size_t take_record(Bytes bytes);
  size_t search(Bytes bytes);

  void take_load(Fields fields, Nanoseconds time);
  void take_move(Fields fields, Nanoseconds time);
  void take_lines(Fields fields);
  void take_unwinding(Fields fields);
  uint64_t line_bias(const std::vector<PendingLine>& lines, ProcessRange code);
  void complain(std::string problem);

  CodeMap& map_;
  UnwindRecords& unwinding_;
  DumpClock clock_;
  State state_ = State::kHeader;
  std::string unparsed_;
  bool is_swapped_ = false;
  uint32_t pid_ = 0;
  std::optional<bool> has_line_bias_;  ///< Empty until something shows it.
  /// These come before the load that they belong to.
  absl::flat_hash_map<uint64_t, std::vector<PendingLine>> pending_lines_;
  std::string pending_eh_frame_;
  absl::flat_hash_map<uint64_t, const Code*> by_index_;

  std::string problem_;
};

}  // namespace prof
