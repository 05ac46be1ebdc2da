// Reads a perf map, `START SIZE NAME` on each line, as it is being written.
#pragma once

#include <absl/container/flat_hash_set.h>

#include "jit/code_map.h"

namespace prof {

class PerfMapParser {
 public:
  /// Takes the next bytes of the file, which were written after `since`. They may end anywhere.
  void feed(std::string_view bytes, Nanoseconds since, CodeMap& map);
  /// The file has been rewritten from its start, as a JVM's is at each request. Lines that repeat are not kept again.
  void restart(const CodeMap& map);
  /// Takes a last line that has no line end.
  void finish(CodeMap& map);

  /// What was wrong with the file; empty if nothing was.
  std::string problem() const;

 private:
  bool take_line(std::string_view line, Nanoseconds since, CodeMap& map);

  std::string partial_;
  Nanoseconds partial_since_ = 0;
  size_t line_number_ = 0;
  size_t first_bad_line_ = 0;
  size_t bad_lines_ = 0;
  bool is_cut_short_ = false;
  absl::flat_hash_set<size_t> previous_lines_;
  absl::flat_hash_set<size_t> current_lines_;  ///< Filled only after a restart.
};

}  // namespace prof
