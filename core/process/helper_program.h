// A program that prof runs for its own ends, out of the target's and the terminal's way.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/clock.h"

namespace prof {

/// Where execvp would find `name`; empty if nowhere.
std::string find_program(const std::string& name);
/// Whether the program at that path would run as another user or group.
bool gains_rights(const std::string& program);

/// The CPU time of prof's children that have ended, and of their own, leaving out the helpers.
Nanoseconds cpu_of_reaped_commands();

/// It gets a process group of its own, and no input. It is killed if it outlasts this object.
class HelperProgram {
 public:
  struct Call {
    std::vector<std::string> arguments;
    /// Changes to prof's environment: NAME=VALUE sets, and NAME= unsets.
    std::vector<std::string> settings;
    /// Where its standard output and error go; -1 for nowhere.
    int output = -1;
    int errors = -1;
  };

  explicit HelperProgram(Call call);
  HelperProgram(const HelperProgram&) = delete;
  HelperProgram& operator=(const HelperProgram&) = delete;
  ~HelperProgram();

  /// Whether it succeeded; empty if it is still running after `patience`.
  std::optional<bool> wait(Nanoseconds patience);
  /// Once it has failed: how, in a few words.
  const std::string& failure() const { return failure_; }

 private:
  int32_t pid_ = -1;
  std::optional<bool> succeeded_;
  std::string failure_;
};

}  // namespace prof
