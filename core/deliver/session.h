// One live recording, as the main thread sees it: it minds the target and its signals, and asks for cuts.
#pragma once

#include "core/deliver/delivery.h"
#include "core/record/live_recording.h"

namespace prof {

/// The main thread never waits for the others, so a signal is passed on at once whatever they are doing.
class Session {
 public:
  /// See LiveRecording.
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
  const Progress& progress() const { return recording_.progress(); }
  /// For kSave or kEnd.
  void wish(Occasion occasion);

 private:
  void ask(Occasion occasion, bool is_wanted = false);
  bool takes_snapshots() const {
    const Timing& timing = destinations_.plan().timing;
    return (plan_.heap && !timing.every) || timing.last;
  }
  void ask_for_wishes(int64_t longest_backlog);
  int64_t backlog() const { return asked_ - delivery_.delivered(); }
  void toggle_pause(Timetable& timetable);
  bool keep_to(Timetable& timetable);

  const Plan& plan_;
  Target& target_;
  Destinations& destinations_;
  Warnings& warnings_;
  ModuleTable modules_;
  Delivery delivery_;
  LiveRecording recording_;

  const bool takes_parts_ = destinations_.takes_parts();
  std::atomic<bool> wants_save_ = false;
  std::atomic<bool> wants_end_ = false;
  int64_t snapshots_wanted_ = 0;
  int64_t asked_ = 0;
  std::optional<Nanoseconds> checkpoint_began_;
  bool is_paused_ = false;
};

}  // namespace prof
