// Runs the user's command on each finished file, one at a time, while the recording goes on.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "core/process/helper_program.h"

namespace prof {

using ErrorSink = std::function<void(std::string_view)>;

class AfterWrite {
 public:
  /// With an empty `command` it does nothing. If it `retries`, a file has a mark beside it until the command has
  /// succeeded on it.
  AfterWrite(std::vector<std::string> command, bool retries, ErrorSink on_error)
      : command_(std::move(command)), retries_(retries), on_error_(std::move(on_error)) {}

  void add(const std::string& path);
  /// For a file of an earlier run. It is taken up if it still has its mark.
  void resume(const std::string& path);
  /// Never blocks. Returns whether there is nothing to do for now.
  bool poll();
  /// Kills the command, and names the files that were left.
  void give_up();

  /// True of the files that wait for it, or for another try.
  bool still_needs(const std::string& path) const;
  bool has_failed() const { return has_dropped_ || !failed_.empty(); }

 private:
  void start(const std::string& path);
  void conclude(std::optional<bool> succeeded);
  void fail(const std::string& path, std::string_view how, std::string_view detail = "");
  void keep_for_later(const std::string& path);

  std::vector<std::string> command_;
  bool retries_;
  ErrorSink on_error_;
  std::deque<std::string> waiting_;
  std::deque<std::string> failed_;  ///< In the order of their next tries.
  std::deque<std::string> owed_;    ///< To the command of an earlier run, if this has none.
  std::string current_;             ///< The one that `running_` has.
  bool is_retry_ = false;
  std::unique_ptr<HelperProgram> running_;
  Nanoseconds started_ = 0;
  Nanoseconds back_off_ = 0;
  Nanoseconds next_retry_ = 0;
  bool has_dropped_ = false;
};

}  // namespace prof
