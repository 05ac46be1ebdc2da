// A stand-in for perf_event: runs a random family of processes on two CPUs, and writes what the kernel would to rings.
#pragma once

#include <random>

#include "core/source/perf/records/record_stream.h"

namespace prof::test {

/// Everything follows from the seed. As in the kernel, each process has a timer for each event and CPU, and a record
/// that does not fit its ring is only counted.
class ScriptedKernel {
 public:
  static constexpr int32_t kRoot = 5'000'000;  ///< Above any real pid. It only starts the others.
  static constexpr Nanoseconds kPeriod = kMillisecond;
  static constexpr Nanoseconds kCensusPeriod = 10'536 * kMicrosecond;
  static constexpr size_t kCpus = 2;

  /// What is true of a process.
  struct Life {
    std::string name;
    Nanoseconds cpu = 0;
    Nanoseconds first_ran = 0;
    Nanoseconds last_ran = 0;
    int turns = 0;        ///< On a CPU.
    int lossy_rings = 0;  ///< How often a ring began to lose its samples.
  };

  ScriptedKernel(uint32_t seed, bool reports_switches, ModuleTable& modules);

  RecordStream& stream() { return *stream_; }
  Nanoseconds time() const { return time_; }
  const std::map<int32_t, Life>& lives() const { return lives_; }

  void run_for(Nanoseconds length);
  void set_boosted(bool is_boosted);
  /// Has every process exit.
  void shut_down();

 private:
  using Words = std::vector<uint64_t>;
  struct Buffer {
    perf_event_mmap_page control{};
    Words data;
    uint64_t lost = 0;
  };
  struct Timers {
    std::map<Role, Nanoseconds> counts;
    bool is_losing = false;
  };

  bool happens_every(Nanoseconds mean);
  bool write(size_t ring, perf_event_header header, int32_t pid, Words body);
  void tell(size_t cpu, perf_event_header header, int32_t pid, const Words& body);
  void write_sample(size_t cpu, Role role);
  void start_process(size_t cpu);
  void end_process(size_t cpu);
  void switch_to(size_t cpu, int32_t pid);
  void step(size_t cpu);

  std::mt19937 random_;
  bool reports_switches_;
  RecordStream::Plan plan_;
  std::array<Buffer, 2 * kCpus> buffers_;
  std::optional<RecordStream> stream_;
  Nanoseconds time_ = kSecond;
  bool is_boosted_ = false;
  std::map<int32_t, Life> lives_;
  std::vector<int32_t> alive_;
  std::array<int32_t, kCpus> running_{};  ///< 0 for an idle CPU.
  std::map<std::pair<int32_t, size_t>, Timers> timers_;
};

}  // namespace prof::test
