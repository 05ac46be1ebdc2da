// prof's cached rules against dwfl_getthread_frames and unw_step, on the same samples of the C++ compiler.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <map>

#include "core/base/text.h"
#include "core/unwind/unwinder.h"
#include "tests/bench/libunwind_replay.h"
#include "tests/support/dwfl_walker.h"
#include "tests/support/sandbox.h"

namespace prof::test {
namespace {

/// Prints the usual table, and keeps each benchmark's time per frame for the ratios.
class Ratios final : public benchmark::ConsoleReporter {
 public:
  Ratios() : ConsoleReporter(OO_Tabular) {}

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.aggregate_name == "median") seconds_per_frame[run.run_name.function_name] = run.counters.at("frame");
    }
    ConsoleReporter::ReportRuns(runs);
  }

  std::map<std::string, double> seconds_per_frame;
};

/// `walk` returns the number of frames. Each sample is walked `repeats` times in a row.
template <class WalkSample>
void add(const char* name, const SavedRun& run, int repeats, WalkSample walk) {
  const auto body = [&run, repeats, walk](benchmark::State& state) {
    size_t frames = 0;
    for ([[maybe_unused]] auto iteration : state) {
      for (const SavedRun::Sample& sample : run.samples) {
        if (&sample != &run.samples.back()) {  // As the collector does.
          const SavedRun::Sample& next = *(&sample + 1);
          prefetch_stack({reinterpret_cast<const uint8_t*>(&next.registers), sizeof next.registers});
          prefetch_stack(next.stack);
        }
        for (int repeat = 0; repeat < repeats; ++repeat) frames += walk(sample);
      }
    }
    state.counters["frame"] = {static_cast<double>(frames), benchmark::Counter::kIsRate | benchmark::Counter::kInvert};
  };
  benchmark::RegisterBenchmark(name, body)->Repetitions(5)->ReportAggregatesOnly()->Unit(benchmark::kMillisecond);
}

void run_all() {
  const Sandbox box;
  const std::string compiler(trimmed(box.must("g++ -E $W/word_count.cpp -o in.ii; g++ -print-prog-name=cc1plus").out));
  const SavedRun run({compiler, "-quiet", "-O2", box.path("in.ii"), "-o", "/dev/null"});

  DwflWalker dwfl(run.space);
  std::vector<ProcessAddress> frames;
  const auto with_dwfl = [&](const SavedRun::Sample& sample) {
    dwfl.walk(sample, frames);
    return frames.size();
  };
  LibunwindReplay libunwind(run.space);
  const auto with_libunwind = [&](const SavedRun::Sample& sample) { return libunwind.walk(sample); };
  Unwinder unwinder(host_architecture());
  Walk walk;
  const auto with_prof = [&](const SavedRun::Sample& sample) {
    unwinder.walk({run.space}, sample.registers, StackMemory(sample.stack_pointer, sample.stack, false), walk);
    return walk.frames.size();
  };
  const auto count = [&](const auto& walker) {  // This also warms its cache.
    size_t sum = 0;
    for (const SavedRun::Sample& sample : run.samples) sum += walker(sample);
    return sum;
  };
  fmt::print("{} samples of cc1plus: {} frames by libdw, {} by libunwind, {} by prof\n", run.samples.size(),
             count(with_dwfl), count(with_libunwind), count(with_prof));

  add("dwfl_getthread_frames", run, 1, with_dwfl);
  add("unw_step", run, 1, with_libunwind);
  add("prof", run, 1, with_prof);
  add("prof_stack_in_cache", run, 20, with_prof);
  Ratios ratios;
  benchmark::RunSpecifiedBenchmarks(&ratios);
  const double baseline = ratios.seconds_per_frame["dwfl_getthread_frames"];
  for (const auto& [name, seconds] : ratios.seconds_per_frame) {
    fmt::print("{:<24} {:8.1f} ns a frame, {:6.1f} times libdw's speed\n", name, seconds * 1e9, baseline / seconds);
  }
}

}  // namespace
}  // namespace prof::test

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  prof::test::run_all();
}
