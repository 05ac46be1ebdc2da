// One live recording, as the main thread sees it: it minds the target and its signals, and asks for cuts.
#pragma once

#include "core/deliver/delivery.h"
#include "core/record/recorder.h"
#include "core/record/run_observer.h"
#include "core/record/sources.h"

namespace prof {

/// The main thread never waits for the others, so a signal is passed on at once whatever they are doing.
class Session {
 public:
  /// Sets the sources on the target. `ring` is null unless the command has the heap shim. The arguments must outlive
  /// this. Throws Error.
  Session(const Plan& plan, Target& target, JitSwitches& switches, HeapRing* ring, Destinations& destinations,
          Warnings& warnings, Audience audience);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Starts the target, and returns when the recording is to end. Throws Error.
  void run();
  /// Returns when the last profile has been delivered, with whether all has gone well.
  bool finish();

  // Any thread may call these.
  const Progress& progress() const { return pipeline_.progress(); }
  /// For kSave or kEnd.
  void wish(Occasion occasion);

 private:
  void start_threads();
  void cut_and_deliver(const CutRequest& request);
  void note_early_end(const std::exception_ptr& failure);

  CutRequest request_for(Occasion occasion);
  void ask(Occasion occasion);
  void ask_for_wishes(int64_t longest_backlog);
  int64_t backlog() const { return asked_ - delivery_.delivered(); }
  bool is_over();
  void toggle_pause(Timetable& timetable);
  bool keep_to(Timetable& timetable);

  const Plan& plan_;
  Target& target_;
  Destinations& destinations_;
  Warnings& warnings_;
  ModuleTable modules_;
  Delivery delivery_;
  Sources sources_;
  Pacing pacing_{sources_.interval(), now()};
  Pipeline pipeline_;
  RunObserver observer_;
  std::unique_ptr<Recorder> recorder_;

  const Nanoseconds reaped_before_ = cpu_of_reaped_commands();
  std::atomic<bool> wants_save_ = false;
  std::atomic<bool> wants_end_ = false;
  int64_t snapshots_wanted_ = 0;
  int64_t asked_ = 0;
  std::optional<Nanoseconds> checkpoint_began_;
  bool is_paused_ = false;
  bool has_broken_down_ = false;
};

}  // namespace prof
