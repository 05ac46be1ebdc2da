// What is to be recorded, and how. The options make it, and nothing changes it afterwards.
#pragma once

#include "core/heap/heap_ring.h"
#include "core/machine/architecture.h"
#include "core/source/perf/perf_source.h"
#include "jit/jit_code.h"

namespace prof {

enum class SamplerChoice : uint8_t { kAuto, kPerf, kPtrace };

/// What the samples of threads are to measure.
enum class Measurement : uint8_t {
  kNothing,  ///< There are none, as beside a heap profile.
  kEvent,
  kWall,
  kOffCpu,
};

struct Plan {
  std::vector<std::string> command;
  std::vector<int32_t> pids;
  std::optional<std::string> cgroup;
  bool is_of_machine = false;
  std::optional<PastRecording> past;  ///< If the events come from a file.
  const Architecture* architecture = &host_architecture();
  bool waits_for_children = false;

  Measurement measurement = Measurement::kEvent;
  std::optional<HeapOptions> heap;  ///< If the command gets the shim.
  SamplingOptions sampling;
  bool has_frequency = false;  ///< Or else each sampler takes its own.
  SamplerChoice sampler = SamplerChoice::kAuto;
  bool uses_libunwind = false;
  bool stitches = true;
  JitOptions jit;

  std::map<std::string, std::string> labels;
  std::string hint;  ///< For the summary.

  bool has_scope() const { return cgroup || is_of_machine; }
  bool has_waits() const { return measurement == Measurement::kWall || measurement == Measurement::kOffCpu; }
  /// The values of a sample of a thread.
  std::vector<ValueType> sampled_types() const {
    if (has_waits()) return {{"samples", "count"}, {"cpu", "nanoseconds"}, {"wall", "microseconds"}};
    return {{"samples", "count"}, {std::string(sampling.event->value_name), std::string(sampling.event->unit)}};
  }
};

}  // namespace prof
