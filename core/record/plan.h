// What is to be recorded, and how. The options make it, and nothing changes it afterwards.
#pragma once

#include "core/heap/heap_ring.h"
#include "core/machine/architecture.h"
#include "core/process/selection.h"
#include "core/source/perf/perf_source.h"
#include "jit/jit_code.h"

namespace prof {

enum class SamplerChoice : uint8_t { kAuto, kBpf, kPerf, kPtrace };

/// What the samples of threads are to measure.
enum class Measurement : uint8_t {
  kNothing,  ///< There are none, as beside a heap profile.
  kEvent,
  kWall,
  kOffCpu,
};

struct Plan {
  std::vector<std::string> command;
  Selection running;
  std::optional<std::string> cgroup;
  bool is_of_machine = false;
  std::optional<PastRecording> past;  ///< If the events come from a file.
  const Architecture* architecture = &host_architecture();
  bool waits_for_children = false;

  Measurement measurement = Measurement::kEvent;
  std::optional<HeapOptions> heap;  ///< If the target gets the shim.
  SamplingOptions sampling;
  bool has_frequency = false;  ///< Or else each sampler takes its own.
  SamplerChoice sampler = SamplerChoice::kAuto;
  bool uses_libunwind = false;
  bool stitches = true;
  bool may_stop = true;
  JitOptions jit;

  std::map<std::string, std::string> labels;
  bool hides_command = false;  ///< And the titles of processes.
  std::string hint;            ///< For the summary.

  bool has_scope() const { return cgroup || is_of_machine; }
  bool reads_runtimes() const { return !jit.is_off && jit.walks_itself; }
  bool has_waits() const { return measurement == Measurement::kWall || measurement == Measurement::kOffCpu; }
  /// The values of a sample of a thread.
  std::vector<ValueType> sampled_types() const {
    if (has_waits()) return {{"samples", "count"}, {"cpu", "nanoseconds"}, {"wall", "microseconds"}};
    std::vector<ValueType> types{{"samples", "count"},
                                 {std::string(sampling.event->value_name), std::string(sampling.event->unit)}};
    if (sampling.reports_page_sizes) types.push_back({"touched_space", "bytes"});
    return types;
  }
};

}  // namespace prof
