// The options of `prof record`.
#pragma once

#include "cli/outputs.h"
#include "core/perf/perf_source.h"
#include "jit/switches.h"

namespace prof {

struct RecordOptions {
  std::vector<std::string> command;
  std::vector<int32_t> pids;
  std::optional<Nanoseconds> duration;
  bool wait_for_children = false;
  SamplingOptions sampling;
  bool stitch = true;
  JitOptions jit;
  OutputOptions output;
  std::string stats_path;
  bool quiet = false;

  /// False if it has printed the help instead. Throws Error.
  bool parse(Arguments arguments);

  /// What the two values of each sample are.
  std::vector<ValueType> value_types() const;
};

}  // namespace prof
