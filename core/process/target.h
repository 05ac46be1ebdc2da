// What is being recorded, a wrapped command, running processes or a cgroup, and the signals that concern it.
#pragma once

#include <optional>

#include "core/base/clock.h"
#include "core/process/command.h"
#include "core/process/group_witness.h"
#include "core/process/scope.h"
#include "core/process/selection.h"

namespace prof {

bool asks_to_end(int signal_number);

/// Make it before any thread: from then on the signals that would end prof are held for wait().
class Target {
 public:
  /// The command is held before its exec until start(). With a `scope`, the recording is of that, and the command only
  /// says for how long. Each raises prof's limit on descriptors, but not the command's.
  Target(const Command::Options& command, std::optional<Scope> scope);
  /// With `outlasts_names`, it goes on while no process has the name. Throws Error if there is none at first.
  Target(Selection selection, std::optional<Scope> scope, bool outlasts_names = false);

  /// Those that there were at first.
  const std::vector<int32_t>& pids() const { return pids_; }
  bool is_command() const { return command_.has_value(); }
  const std::optional<Scope>& scope() const { return scope_; }
  void start();
  /// Whether a command has been let run.
  bool has_started() const { return has_started_; }

  /// Returns when something may have happened, and at `deadline` at the latest, with a signal that is meant for prof or
  /// else 0. While a command runs, those that ask for an end are passed on to it, and a SIGUSR2 to its group is its
  /// own.
  int wait(Nanoseconds deadline);
  /// Ends a wait(). Any thread may call this.
  static void wake();

  bool has_exited();
  /// Of the command, once it has exited.
  std::optional<int> status() { return command_ ? command_->status() : std::nullopt; }
  /// Likewise. See Command.
  Nanoseconds run_delay() const { return command_ ? command_->run_delay() : 0; }

 private:
  void hold_signals();
  void watch(std::span<const int32_t> pids);
  void pass_on(int signal_number);

  std::optional<Command> command_;
  std::optional<GroupWitness> witness_;
  Selection selection_;
  bool outlasts_names_ = false;
  std::vector<int32_t> pids_;
  std::vector<std::pair<int32_t, Descriptor>> running_;  ///< With a pidfd, where the kernel has them.
  Descriptor signals_;
  std::optional<Scope> scope_;
  bool has_started_ = false;
};

}  // namespace prof
