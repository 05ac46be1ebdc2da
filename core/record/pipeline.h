// Events in, cuts out. Every command that has samples to walk does so through this.
#pragma once

#include "core/record/books/heap_book.h"
#include "core/record/books/sample_book.h"
#include "core/record/facts/marker_finder.h"
#include "core/record/facts/process_labels.h"
#include "core/record/late_walks.h"
#include "core/record/process_tracker.h"

namespace prof {

/// It only hands each event to the parts that it concerns. It needs no kernel, so saved or scripted events can be
/// played through it. One thread at a time may use it.
class Pipeline {
 public:
  /// The references must outlive it.
  Pipeline(const Plan& plan, ModuleTable& modules, JitSwitches& switches, Warnings& warnings,
           StackResolver::Listeners listeners = {});

  /// Announces a process that the recording is of. One that is already running is read from /proc.
  void add_root(int32_t pid, bool is_running);
  /// Announces that it is of a cgroup or the machine. Their processes are read from /proc when they first do anything.
  void add_scope(std::string name, std::span<const int32_t> members);

  void take(std::span<const Event> events);
  /// Nothing may be taken after one for the end.
  Cut cut(const CutRequest& request);
  /// Keeps in the cache folder what would save later runs time.
  void save_rules() { resolver_.save_rules(); }

  /// Walks a sample without booking it. The result lasts until the next call.
  const Walk& try_walk(const SampleEvent& sample) {
    return resolver_.walk(sample, now(), processes_.table().get(sample.pid));
  }
  ProcessTracker& processes() { return processes_; }
  const Progress& progress() const { return progress_; }

 private:
  /// The time that one profile covers.
  struct Span {
    Nanoseconds start = 0;
    Nanoseconds length = 0;  ///< Without pauses.
    Nanoseconds until = start;
    Nanoseconds shown = 0;  ///< The part of the length that a live view has had.
  };

  void take(const SampleEvent& sample, Nanoseconds time);
  void take(const AllocationEvent& allocation, Nanoseconds time);
  void take(const ReleaseEvent& release, Nanoseconds time) { heap_->ledger().release(release, time); }
  void take(const HeapLossEvent& losses, Nanoseconds time) { heap_->note_losses(losses, time); }
  void take(const ResidentEvent& reading, Nanoseconds time) { heap_->add(reading, time); }
  void take(const ArrivalEvent& arrival, Nanoseconds /*time*/) { add_root(arrival.pid, true); }
  void take(const WakeEvent& wake, Nanoseconds time);
  void take(const WaitEvent& wait, Nanoseconds time);
  void take(const SwitchEvent& /*change*/, Nanoseconds /*time*/) {}
  void take(const LossEvent& loss, Nanoseconds time);
  void take(const CountEvent& count, Nanoseconds time) { samples_.add(count, time); }
  void take(const MapEvent& mapping, Nanoseconds time);
  void take(const ForkEvent& fork, Nanoseconds time);
  void take(const NameEvent& name, Nanoseconds time);
  void take(const ExitEvent& exit, Nanoseconds time);
  void note_stack(const RawStack& stack, const Process& process, Nanoseconds time);
  void forget(const ProcessTracker::Ending& ending, int32_t pid, Nanoseconds time);

  void catch_up(const CutRequest& request);
  void describe(Cut& cut);
  void start_period(Cut& ended, Nanoseconds time);

  const Plan& plan_;
  Pacing* pacing_;
  Progress progress_;
  ProcessTracker processes_;
  StackResolver resolver_;
  LateWalks late_walks_;
  MarkerFinder markers_;
  ProcessLabels labels_{plan_};
  SampleBook samples_{plan_, resolver_.seams(), progress_};
  std::unique_ptr<HeapBook> heap_;  ///< Null unless the plan has a heap.
  Span span_{progress_.start};
  int32_t first_root_ = 0;
  absl::flat_hash_map<const Module*, int64_t> samples_by_program_;
};

}  // namespace prof
