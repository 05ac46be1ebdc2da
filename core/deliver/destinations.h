// The one way by which a recording's profiles reach their files, whatever the occasion.
#pragma once

#include "core/deliver/series.h"
#include "core/deliver/timetable.h"
#include "core/profile/cut.h"
#include "formats/pprof/pprof.h"

namespace prof {

/// When a recording is cut, and what becomes of the cuts.
struct DeliveryPlan {
  Timing timing;
  OutputPlan output;
  bool writes_the_end = true;  ///< Or else only what a live view's user saves is written.
  bool is_quiet = false;       ///< No summary is shown.
  std::string stats_path;
  std::optional<size_t> keep;
  std::vector<std::string> after_write;
};

/// One thread at a time may use it.
class Destinations {
 public:
  /// Throws Error if a file cannot be written. `plan` must outlive it. `on_error` hears of --after-write's failures.
  Destinations(const DeliveryPlan& plan, ErrorSink on_error);

  const DeliveryPlan& plan() const { return plan_; }
  const Outputs& outputs() const { return outputs_; }

  /// Goes on from the files that an earlier run with --every has left. `pids` are the target's.
  void resume(std::span<const int32_t> pids);
  Outputs::Outcome write(Occasion occasion, const Profile& profile);
  /// For a profile that could not be made.
  void note_failure(Occasion occasion);
  /// Whether the next checkpoint need only hold what is new.
  bool takes_increment() const { return has_checkpoint_ && !stored_.is_outgrown(); }
  /// Whether the profile may come in parts, none of which is needed again once it has been written.
  bool takes_parts() const;

  /// Keeps --after-write and --keep going. Never blocks. Returns whether they are done.
  bool poll();
  void give_up() { hook_.give_up(); }
  /// Checkpoints and saves do not count.
  bool has_failed() const { return has_failed_ || hook_.has_failed(); }

 private:
  Outputs::Outcome write_files(Occasion occasion, const Profile& profile);
  Outputs::Outcome write_checkpoint(Occasion occasion, const Profile& profile);
  void add_part(const Profile& part);
  Outputs::Outcome write_stored(const Outputs::Rename& rename = {});
  Outputs::Outcome write_tagged(const std::string& tag, const Profile& profile);

  const DeliveryPlan& plan_;
  Outputs outputs_;
  std::optional<OutputFile> stats_;
  AfterWrite hook_;
  Series series_{plan_.keep};
  GrowingPprof stored_;
  bool has_checkpoint_ = false;  ///< In stored_.
  DigestSum digest_{!plan_.stats_path.empty()};
  int64_t snapshots_ = 0;
  int rescues_ = 0;
  bool has_failed_ = false;
};

}  // namespace prof
