#include "core/process/target.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "core/base/text.h"
#include "core/process/procfs.h"

namespace prof {
namespace {

bool is_gone(int32_t pid, const Descriptor& handle) {
  pollfd exited{handle.get(), POLLIN, 0};
  if (handle) return poll(&exited, 1, 0) == 1;
  return has_exited(pid);
}

}  // namespace

bool asks_to_end(int signal_number) {
  return signal_number == SIGINT || signal_number == SIGQUIT || signal_number == SIGTERM || signal_number == SIGHUP;
}

Target::Target(const Command::Options& command, std::optional<Scope> scope)
    : command_(std::in_place, command), pids_{command_->pid()}, scope_(std::move(scope)) {
  hold_signals();
  witness_.emplace();
  raise_descriptor_limit();
}

Target::Target(Selection selection, std::optional<Scope> scope, bool outlasts_names)
    : selection_(std::move(selection)),
      outlasts_names_(outlasts_names),
      pids_(selection_.find_first()),
      scope_(std::move(scope)) {
  raise_descriptor_limit();
  watch(pids_);
  hold_signals();
}

void Target::watch(std::span<const int32_t> pids) {
  for (const int32_t pid : pids) running_.emplace_back(pid, static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
}

void Target::hold_signals() {
  sigset_t held;
  sigemptyset(&held);
  // The last five would end prof when the target signals its own group, or when an output fails.
  for (const int number : {SIGINT, SIGQUIT, SIGTERM, SIGCHLD, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGXFSZ})
    sigaddset(&held, number);
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (command_ || hangup.sa_handler != SIG_IGN) sigaddset(&held, SIGHUP);  // Under nohup, an attach carries on.
  sigprocmask(SIG_BLOCK, &held, nullptr);
  signals_ = Descriptor(signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals_) throw Error("cannot watch for signals: " + errno_text(errno), "raise `ulimit -n`");
}

void Target::start() {
  if (command_) command_->release();
  has_started_ = is_command();
}

bool Target::has_exited() {
  std::erase_if(running_, [](const auto& process) { return is_gone(process.first, process.second); });
  if (command_) return command_->status().has_value();
  if (selection_.is_named && outlasts_names_) return false;
  if (selection_.is_named && running_.empty()) watch(selection_.find_beside({}));
  return scope_ ? scope_->is_removed() : running_.empty();
}

void Target::pass_on(int signal_number) {
  const bool is_key = signal_number == SIGINT || signal_number == SIGQUIT;
  const bool has_it_already =
      is_key && witness_ && witness_->also_received(signal_number) && getpgid(pids_[0]) == getpgrp();
  if (!has_it_already) kill(pids_[0], signal_number);
}

int Target::wait(Nanoseconds deadline) {
  std::vector<pollfd> watched{{signals_.get(), POLLIN, 0}};
  for (const auto& [pid, handle] : running_) watched.push_back({handle.get(), POLLIN, 0});
  const timespec timeout = to_timespec(std::max<Nanoseconds>(deadline - now(), 0));
  ppoll(watched.data(), watched.size(), &timeout, nullptr);
  const bool takes_signals = !has_exited() && command_;
  for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) == sizeof info;) {
    const auto number = static_cast<int>(info.ssi_signo);
    if (asks_to_end(number) && takes_signals) {
      pass_on(number);
    } else if (asks_to_end(number) || number == SIGUSR1 ||
               (number == SIGUSR2 && (!witness_ || !witness_->also_received(number)))) {
      return number;
    }
  }
  return 0;
}

void Target::wake() { kill(getpid(), SIGCHLD); }

}  // namespace prof
