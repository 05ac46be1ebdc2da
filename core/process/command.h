// Starting the command to be profiled so that it cannot tell it was wrapped.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/descriptor.h"
#include "core/base/error.h"

namespace prof {

/// The command could not be started.
class LaunchError : public Error {
 public:
  LaunchError(const std::string& cause, const std::string& fix, int status) : Error(cause, fix), status_(status) {}
  /// As a shell would give: 127 if it was not found, else 126.
  int status() const { return status_; }

 private:
  int status_;
};

/// A child that is held just before its exec, so that sampling can be set up first.
/// The child inherits what this process has at construction: make it before any thread, and before changing signal
/// dispositions, the signal mask or limits.
class Command {
 public:
  struct Options {
    std::vector<std::string> arguments;
    std::map<int, int> streams;  ///< Standard streams, each with the descriptor that it is to be a copy of.
    std::map<std::string, std::string> environment;  ///< Set over this process's own.
  };

  explicit Command(const Options& options);
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  /// A command that was never released exits without running; one that was is left alone.
  ~Command();

  int32_t pid() const { return pid_; }
  /// Lets it exec. Throws LaunchError if that fails.
  void release();
  /// Its status as a shell gives it, once it has ended. Does not block.
  std::optional<int> status();
  /// Once it has ended: for how long its main thread was ready to run, and had no CPU.
  Nanoseconds run_delay() const { return run_delay_; }

 private:
  std::string program_;
  int32_t pid_ = -1;
  Descriptor channel_;
  std::optional<int> status_;
  Nanoseconds run_delay_ = 0;
};

}  // namespace prof
