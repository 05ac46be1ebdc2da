// The shims' records as events, in time order with those of the processes that they came from.
#pragma once

#include <map>
#include <set>

#include "core/heap/diverter.h"
#include "core/heap/foreign_ids.h"
#include "core/heap/heap_ring.h"
#include "core/heap/inject/injection.h"
#include "core/heap/resident_meter.h"
#include "core/source/polled_processes.h"
#include "core/source/recipes.h"

namespace prof {

class HeapSource final : public EventSource {
 public:
  /// `processes` reports mappings, forks and exits, and perhaps samples. If it is null, /proc is polled instead.
  /// `injection` is null unless a process is to get the agent. The arguments must outlive this.
  HeapSource(HeapRing& ring, EventSource* processes, ModuleTable& modules, Warnings& warnings,
             Recipes* recipes = nullptr, Injection* injection = nullptr)
      : ring_(ring),
        recipes_(recipes),
        injection_(injection),
        processes_(processes),
        warnings_(warnings),
        diverter_(modules, warnings),
        polled_(modules) {}

  /// For a command that has not yet started.
  void expect(int32_t pid) { members_[pid] = 1; }
  /// Puts the agent into a running process. Throws Error.
  void enter(int32_t pid);

  void wait(Nanoseconds timeout) override;
  void wake() override { ring_.wake(); }
  void drain(Sink& sink) override;
  void flush(Sink& sink) override;
  void finish(Sink& sink) override;

  /// Where /proc is polled: whether all the processes that have been heard from have ended. Any thread may call this.
  bool all_exited() const { return all_exited_; }

 private:
  class Interleaver;

  void gather(Sink& sink, void (EventSource::*read)(Sink&));
  void pass_on(Nanoseconds until, Sink& sink);
  void pass_on(const HeapRing::Message& message, Sink& sink);
  /// Empty if it is not known whose it is. Otherwise its ids are prof's.
  std::optional<wire::Slot::Record> with_its_process(wire::Slot::Record record);
  void answer(uint32_t number, const wire::Slot::Record& hello);
  void observe(const Event& event);
  void try_to_enter(int32_t pid);
  void warn_if_silent(int32_t pid);
  void report_losses(Sink& sink);
  std::optional<ResidentEvent> read_resident();

  HeapRing& ring_;
  Recipes* recipes_;
  Injection* injection_;
  EventSource* processes_;
  Warnings& warnings_;
  Diverter diverter_;
  PolledProcesses polled_;
  std::map<int32_t, int64_t> members_;     ///< The processes whose records are believed, with their counts of threads.
  std::map<int32_t, std::string> silent_;  ///< Programs that have started, and have not said hello.
  std::set<int32_t> strangers_;            ///< Pids that were found not to be members, in this drain.
  bool is_attached_ = false;
  bool has_heard_ = false;
  std::optional<ForeignIds> foreign_;  ///< If the processes are in another PID namespace.
  ResidentMeter meter_;
  HeapLossEvent reported_;
  int64_t abandoned_ = 0;  ///< Records that may have been releases.
  bool is_held_back_ = false;
  std::atomic<bool> all_exited_ = false;
};

}  // namespace prof
