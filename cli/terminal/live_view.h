// What `prof top` shows while it records, and its keys.
#pragma once

#include <deque>

#include "cli/terminal/full_screen.h"
#include "core/deliver/outputs.h"
#include "core/profile/cut.h"
#include "formats/report/reports.h"

namespace prof {

class LiveView {
 public:
  /// Without a terminal it prints a table each second. `wish` gets kSave and kEnd, when the user asks for those.
  LiveView(View view, ReportShape shape, std::function<void(Occasion)> wish);

  /// Call it often.
  void step();
  void take_second(const Profile& second);
  /// Of a save, or of anything that has failed.
  void note(const Outputs::Outcome& outcome);
  /// Gives the terminal back.
  void close() { screen_.reset(); }
  /// Once it is closed.
  void print(const Profile& whole) const;
  bool was_left() const { return was_left_; }

 private:
  std::string text_of(const Profile& profile) const;
  void draw();

  View view_;
  std::function<void(Occasion)> wish_;
  std::unique_ptr<FullScreen> screen_;
  ReportShape shape_;
  std::deque<Profile> seconds_;
  Profile shown_;
  std::string notice_;
  std::string drawn_;
  bool is_paused_ = false;
  bool was_left_ = false;
};

}  // namespace prof
