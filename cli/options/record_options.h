// The options of `prof record`, `prof heap` and `prof top`.
#pragma once

#include "cli/options/output_options.h"
#include "core/deliver/timetable.h"
#include "core/heap/heap_ring.h"
#include "core/source/perf/perf_source.h"
#include "formats/report/reports.h"
#include "jit/runtimes/switches.h"

namespace prof {

enum class SamplerChoice : uint8_t { kAuto, kPerf, kPtrace };

struct RecordOptions {
  std::vector<std::string> command;
  std::vector<int32_t> pids;
  std::optional<std::string> cgroup;
  bool is_of_machine = false;
  Timing timing;
  std::optional<size_t> keep;
  std::vector<std::string> after_write;
  std::map<std::string, std::string> labels;
  bool wait_for_children = false;
  std::optional<HeapOptions> heap;  ///< If the command gets the shim.
  bool takes_samples = true;        ///< Of a perf event.
  SamplingOptions sampling;
  bool has_frequency = false;
  SamplerChoice sampler = SamplerChoice::kAuto;
  bool uses_libunwind = false;
  bool is_off_cpu_only = false;
  bool stitch = true;
  JitOptions jit;
  OutputOptions output;
  std::string stats_path;
  bool quiet = false;

  ReportShape live_shape;
  std::string hint;  ///< For the summary.

  // Each gives false if it has printed the help instead, and throws Error.
  bool parse_for_record(Arguments arguments);
  bool parse_for_heap(Arguments arguments);
  bool parse_for_top(Arguments arguments);
  bool has_scope() const { return cgroup || is_of_machine; }
  /// What the values of each sample of the perf event are.
  std::vector<ValueType> sampled_types() const;

 private:
  void declare_target(CommandLine& line);
  void declare_scope(CommandLine& line);
  void declare_long_recording(CommandLine& line);
  void declare_shipping(CommandLine& line);
  void declare_rate(CommandLine& line);
  void declare_event(CommandLine& line);
  void declare_summary(CommandLine& line);
  bool parse_with_the_rest(CommandLine& line, Arguments arguments);
  void check() const;
};

}  // namespace prof
