// What `prof top` shows while it records, and its keys.
#pragma once

#include <deque>

#include "cli/commands/session.h"
#include "cli/terminal/full_screen.h"

namespace prof {

class LiveView {
 public:
  /// Without a terminal it prints a table each second. The arguments must outlive it.
  LiveView(const RecordOptions& options, Session& session, Outputs& outputs);

  /// Call it often. Returns whether the user wants to leave.
  bool step();
  /// Gives the terminal back.
  void close() { screen_.reset(); }
  /// Once it is closed and the recording is over: prints the table of all of it.
  void print_whole();
  bool was_left() const { return was_left_; }

 private:
  void take_second();
  void save();
  std::string text() const;

  const RecordOptions& options_;
  Session& session_;
  Outputs& outputs_;
  std::unique_ptr<FullScreen> screen_;
  ReportShape shape_;
  std::deque<Profile> seconds_;
  Profile shown_;
  std::string notice_;
  std::string drawn_;
  Nanoseconds next_second_ = now() + kSecond;
  bool is_paused_ = false;
  bool was_left_ = false;
};

}  // namespace prof
