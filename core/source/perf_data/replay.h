// Turns a perf.data's records into events, in time order.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "core/source/perf/records/record_decoder.h"
#include "core/source/perf_data/record_reader.h"
#include "core/source/perf_data/recorded_files.h"

namespace prof {

class Replay {
 public:
  /// The samples are those of the event called `wanted`, or failing that of the first that has any. The references must
  /// outlive it.
  Replay(RecordReader& reader, ModuleTable& modules, std::string_view wanted);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  /// The events' spans last for the call.
  using Take = absl::FunctionRef<void(std::span<const Event>)>;
  void run(Take take);

  struct Subject {
    perf_event_attr attributes{};
    std::string name;
    std::string value_name;  ///< As prof's own recording of it would have.
    std::string unit;
  };
  /// It is settled once it has run.
  const Subject& subject() const { return subject_; }

  /// What is known once it has run.
  struct Findings {
    Nanoseconds first_sample = 0;
    Nanoseconds last_sample = 0;
    int64_t malformed_samples = 0;
    Nanoseconds throttled = 0;
    std::vector<std::string> other_events;  ///< Those that have samples too.
    /// The symbol by which the kernel's place in memory is given; empty if it is not.
    std::string kernel_anchor;
    uint64_t kernel_anchor_address = 0;
    std::string kernel_build_id;
  };
  const Findings& findings() const { return findings_; }

 private:
  struct Channel {
    RecordDecoder decoder;
    Subject event;
    bool is_subject = false;
    bool has_samples = false;
  };
  struct Pending {
    Nanoseconds time = 0;
    Channel* channel = nullptr;
    HeldRecord record;
  };

  void choose(const Subject& subject);
  void choose_first_with_samples();
  Channel& channel_of(const RecordView& record);
  PerfDataHeader::Span scan_times();
  void hold(HeldRecord record);
  void note_kernel(Bytes record);
  void flush(Nanoseconds until, Take take);
  void decode(const Pending& pending);

  RecordReader& reader_;
  RecordedFiles files_{reader_.header(), [this] { return scan_times(); }};
  Subject subject_;
  /// In a pipe, all records are held until the first event has a sample, or no more can be.
  bool is_choice_open_ = false;
  Findings findings_;
  std::vector<Channel> channels_;
  absl::flat_hash_map<uint64_t, size_t> channel_of_id_;
  std::vector<Pending> pending_;
  size_t pending_bytes_ = 0;
  Nanoseconds latest_ = 0;
  std::vector<Event> batch_;
};

}  // namespace prof
