// What is being recorded, a wrapped command, running processes or a cgroup, and the signals that concern it.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "core/base/clock.h"
#include "core/process/command.h"
#include "core/process/group_witness.h"
#include "core/process/scope.h"

namespace prof {

/// Make it before any thread: from then on the signals that would end prof are held for wait().
class Target {
 public:
  /// The command is held before its exec until start(). With a `scope`, the recording is of that, and the command only
  /// says for how long. Each raises prof's limit on descriptors, but not the command's.
  Target(const Command::Options& command, std::optional<Scope> scope);
  /// Throws Error if one of them does not exist. A thread's id stands for its process.
  Target(const std::vector<int32_t>& pids, std::optional<Scope> scope);

  const std::vector<int32_t>& pids() const { return pids_; }
  bool is_command() const { return command_.has_value(); }
  const std::optional<Scope>& scope() const { return scope_; }
  void start();
  /// Whether a command has been let run.
  bool has_started() const { return has_started_; }
  /// `respond` is called within wait() for each SIGUSR1 or SIGUSR2. A SIGUSR2 to the command's whole group is not
  /// meant for prof.
  void on_signal(int number, std::function<void()> respond) { responses_[number] = std::move(respond); }

  enum class End : uint8_t { kDone, kDeadline, kSignal };
  /// Waits until `is_done`, which is asked whenever something happens and at least every `tick`. While a command runs,
  /// signals are passed on to it; otherwise they end the wait.
  End wait(const std::function<bool()>& is_done, std::optional<Nanoseconds> deadline, Nanoseconds tick);

  bool has_exited();
  /// Of the command, once it has exited.
  std::optional<int> status() { return command_ ? command_->status() : std::nullopt; }
  /// Likewise. See Command.
  Nanoseconds run_delay() const { return command_ ? command_->run_delay() : 0; }
  /// Whether Ctrl-C has been pressed, with no command left to take it.
  bool is_interrupted();

 private:
  void hold_signals();
  std::optional<int> next_signal();
  void pass_on(int signal_number);

  std::optional<Command> command_;
  std::optional<GroupWitness> witness_;
  std::vector<int32_t> pids_;
  std::vector<std::pair<int32_t, Descriptor>> running_;  ///< With a pidfd, where the kernel has them.
  Descriptor signals_;
  std::optional<Scope> scope_;
  std::map<int, std::function<void()>> responses_;
  bool has_started_ = false;
};

}  // namespace prof
