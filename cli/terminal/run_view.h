// What `prof record` and `prof heap` show while they run.
#pragma once

#include "cli/terminal/console.h"
#include "core/deliver/outputs.h"
#include "core/profile/cut.h"
#include "core/record/progress.h"

namespace prof {

class RunView {
 public:
  /// The references must outlive it.
  RunView(Console& console, Warnings& warnings, bool is_of_series)
      : console_(console), warnings_(warnings), is_of_series_(is_of_series) {}

  /// The status line.
  void show(const Progress& progress);
  void show(Occasion occasion, const Profile& profile, const Outputs::Outcome& outcome);

 private:
  Console& console_;
  Warnings& warnings_;
  bool is_of_series_;
  bool has_checkpoint_failed_ = false;
};

}  // namespace prof
