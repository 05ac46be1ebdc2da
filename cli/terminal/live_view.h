// What `prof top` shows while it records, and its keys.
#pragma once

#include <deque>

#include "cli/terminal/full_screen.h"
#include "cli/terminal/row_browser.h"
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
  /// For a list of the hottest functions.
  Profile ranked(const Profile& profile) const;
  ReportShape shape_for(size_t rows) const;
  static std::string heading_of(const Profile& profile);
  /// Without a terminal.
  std::string text_of(const Profile& profile) const;
  void make_rows();
  void draw();
  void type(const std::string& key);
  void press(const std::string& key);

  View view_;
  std::function<void(Occasion)> wish_;
  std::unique_ptr<FullScreen> screen_;
  ReportShape shape_;
  std::deque<Profile> seconds_;
  Profile shown_;
  Profile ranked_;
  std::string titles_;  ///< Of the columns.
  RowBrowser table_;
  std::string callee_;  ///< Whose callers are shown in place of the table, if it is not empty.
  RowBrowser callers_;
  bool is_typing_ = false;
  std::string notice_;
  std::string drawn_;
  bool is_paused_ = false;
  bool was_left_ = false;
};

}  // namespace prof
