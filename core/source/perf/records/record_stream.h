// Turns what a recording's events write to their rings into one stream, in which each process has the time it spent.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <map>
#include <mutex>

#include "core/source/bpf/chunk_assembler.h"
#include "core/source/perf/records/record_decoder.h"
#include "core/source/perf/records/thinner.h"
#include "core/source/perf/records/wake_decoder.h"

namespace prof {

/// What one of the events of a thread and CPU is for.
enum class Role : uint8_t {
  kSamples,   ///< Stacks, and all other records.
  kSwitches,  ///< The stack of a thread that leaves the CPU.
  kBoost,     ///< Stacks at a higher rate, while tasks are short.
  /// Rare samples without a stack, with births, names and exits, in a ring of their own. That one takes seconds to
  /// fill, so it says who ran while the other was full.
  kCensus,
  kChunks,  ///< What the BPF program has copied for the next sample. There is one for each CPU, and none for a thread.
  // The rest are tracepoints.
  kWakes,        ///< Each wake-up that the thread causes, without a stack.
  kWakerStacks,  ///< Those that fit into rings of their own, with it.
  kIds,          ///< See WakeTracepoints.
};

constexpr bool is_tracepoint(Role role) { return role >= Role::kWakes; }

/// The reader thread owns it, except where noted.
class RecordStream {
 public:
  struct Plan {
    perf_event_attr samples{};
    perf_event_attr census{};
    /// What each sample is to weigh, if the event is the clock; else 0. The kernel's periods are no longer.
    Nanoseconds period = 0;
    Nanoseconds boost_period = 0;
    Nanoseconds clock_offset = 0;  ///< Added to the time of each record.
    uint32_t seed = 0;
    RecordDecoder::Amend amend;
    /// If the samples' stacks come in chunks: the place of the stack pointer among their registers.
    std::optional<size_t> chunks_at_word;
  };
  using Take = absl::FunctionRef<void(Event&&)>;
  using Clock = absl::FunctionRef<Nanoseconds()>;

  /// `rings` has each CPU's ring of samples, and then, if there is a census, each CPU's ring for that, and
  /// after those any of Role::kWakerStacks.
  RecordStream(const Plan& plan, std::vector<Ring> rings, size_t cpus, ModuleTable& modules);

  /// `attached` is the process, if the event was given to a thread that may also have inherited one; else 0.
  void add_event(uint64_t id, Role role, int32_t attached) { events_[id] = {role, attached}; }
  void decode_wakes_with(WakeDecoder decoder) { wake_decoder_.emplace(std::move(decoder)); }
  /// From `time` on, or no longer, the samples of Role::kBoost count in place of the usual ones.
  void set_boosted(bool is_boosted, Nanoseconds time);

  void drain(Clock clock, Take take);

  /// Whether the CPU's latest sample came without its chunks.
  bool lacks_chunks(size_t cpu) const { return cpus_[cpu].lacks_chunks; }
  Nanoseconds throttled() const { return decoder_.throttled(); }

  /// By pid, what has been counted by a second event too. Any thread may call it.
  std::map<int32_t, int64_t> counted_twice() const;

 private:
  struct Source {
    Role role = Role::kSamples;
    int32_t attached = 0;
  };
  /// Samples may have been lost from the record that ends past `position` until the time `until`.
  struct Jam {
    uint64_t position = 0;
    Nanoseconds until = 0;
  };
  struct TaskRecord {
    uint32_t type = 0;
    std::string body;
    bool is_from_census = false;
  };
  struct Cpu {
    Thinner thinner;
    std::deque<Jam> jams;          ///< Those that the reading has not yet come to.
    Nanoseconds jammed_until = 0;  ///< By the latest one that it has.
    Nanoseconds last_sample = 0;
    int64_t lost_remainder = 0;  ///< Weight that makes up no whole sample yet.
    TaskRecord unpaired;         ///< The latest, if it has been seen in only one ring.
    ChunkAssembler chunks;
    bool lacks_chunks = false;
  };

  bool is_duplicate(const RecordView& record, const RecordOrigin& origin, const Source& source, size_t cpu);
  bool is_second_copy(const RecordView& record, bool is_from_census, Cpu& cpu);
  bool counts_at(Role role, Nanoseconds time) const;
  void count_as_lost(LossEvent loss, Nanoseconds time, Cpu& cpu, Take take) const;
  bool weigh(SampleEvent& sample, Role role, Nanoseconds time, Cpu& cpu) const;
  void count_if_lost(const SampleEvent& tick, Nanoseconds time, Cpu& cpu, Take take) const;
  void add_chunks(SampleEvent& sample, Cpu& cpu) const;
  void read_wake(const RecordView& record, Take take);
  void read(const RecordView& record, size_t ring, Take take);
  void look_for_jam(const RecordView& record, size_t ring, Clock clock, Take take);

  Plan plan_;
  std::vector<Ring> rings_;
  std::vector<Cpu> cpus_;
  RecordDecoder decoder_;
  RecordDecoder census_decoder_;
  std::optional<WakeDecoder> wake_decoder_;
  absl::flat_hash_map<uint64_t, Source> events_;
  Nanoseconds boosted_from_ = 0;
  Nanoseconds boosted_until_ = 0;
  bool was_jammed_ = false;  ///< In this drain.
  std::vector<uint8_t> spare_;

  /// A thread born during an attach may both inherit an event and be given one. Only the first to speak is heard.
  absl::flat_hash_map<int32_t, absl::flat_hash_map<std::pair<size_t, Role>, uint64_t>> events_of_thread_;
  mutable std::mutex mutex_;
  std::map<int32_t, int64_t> counted_twice_;  ///< Guarded by `mutex_`.
};

}  // namespace prof
