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
  /// With an empty `command` it does nothing.
  AfterWrite(std::vector<std::string> command, ErrorSink on_error)
      : command_(std::move(command)), on_error_(std::move(on_error)) {}

  void add(const std::string& path);
  /// Never blocks. Returns whether all is done.
  bool poll();
  /// Kills the command, and names the files that were left.
  void give_up();

  /// True of the files that wait for it, and of the first hundred that it has failed on.
  bool still_needs(const std::string& path) const;
  bool has_failed() const { return !failed_.empty(); }

 private:
  void start(const std::string& path);
  void fail(const std::string& path, std::string_view how, std::string_view detail = "");

  std::vector<std::string> command_;
  ErrorSink on_error_;
  std::deque<std::string> waiting_;  ///< The first is the one that `running_` has.
  std::unique_ptr<HelperProgram> running_;
  Nanoseconds started_ = 0;
  std::vector<std::string> failed_;
};

}  // namespace prof
