#include "core/process/command.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "core/process/cpu_usage.h"

namespace prof {
namespace {

[[noreturn]] void run_child(const Command::Options& options, int channel) {
  std::vector<char*> argv;
  argv.reserve(options.arguments.size() + 1);
  for (const std::string& argument : options.arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  for (const auto& [stream, source] : options.streams) dup2(source, stream);
  for (const auto& [name, value] : options.environment) setenv(name.c_str(), value.c_str(), 1);
  char go = 0;
  if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1) {
    execvp(argv[0], argv.data());
    const int failure = errno;
    send(channel, &failure, sizeof failure, MSG_NOSIGNAL);
  }
  _exit(125);
}

LaunchError explain(const std::string& program, int failure) {
  const bool is_path = program.find('/') != std::string::npos;
  const bool exists = access(program.c_str(), F_OK) == 0;
  const std::string cause = fmt::format("cannot run '{}': ", program);
  if (failure == ENOENT && is_path && exists) {
    return {cause + "its interpreter or loader is missing", "check its #! line, or run `file` on it", 126};
  }
  if (failure == ENOENT || failure == ENOTDIR) {
    if (is_path) return {cause + "not found", "check the path", 127};
    return {cause + "not found in PATH", exists ? "write ./" + program : "check the name, or give its full path", 127};
  }
  const bool denied = failure == EACCES;
  return {cause + errno_text(failure),
          denied ? "name a program that you may execute (chmod +x)" : "check that it runs without prof", 126};
}

}  // namespace

Command::Command(const Options& options) : program_(options.arguments.at(0)) {
  std::array<int, 2> ends{-1, -1};
  const bool connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
  channel_ = Descriptor(ends[0]);
  const Descriptor childs_end(ends[1]);
  if (connected) pid_ = fork();
  if (pid_ < 0)
    throw Error("cannot start a process: " + (errno == EAGAIN ? "there are too many tasks" : errno_text(errno)),
                !connected        ? "raise `ulimit -n`"
                : errno == ENOMEM ? "free some memory"
                                  : "raise `ulimit -u`, or the cgroup's pids.max");
  if (pid_ == 0) {
    channel_.close();
    run_child(options, childs_end.get());
  }
  // If it were ignored, the kernel would discard the child's status. Its stops are of no interest.
  struct sigaction action {};
  action.sa_handler = SIG_DFL;
  action.sa_flags = SA_NOCLDSTOP;
  sigaction(SIGCHLD, &action, nullptr);
}

Command::~Command() {
  if (!channel_) return;
  shutdown(channel_.get(), SHUT_RDWR);
  waitpid(pid_, nullptr, 0);
}

void Command::release() {
  send(channel_.get(), "", 1, MSG_NOSIGNAL);
  int failure = 0;
  // A successful exec closes the other end.
  if (TEMP_FAILURE_RETRY(read(channel_.get(), &failure, sizeof failure)) > 0) throw explain(program_, failure);
  channel_.close();
}

std::optional<int> Command::status() {
  int raw = 0;
  // A stop for another of prof's threads, which is tracing it, would be reported here too, and must be left to that.
  siginfo_t change{};
  const bool has_changed = !status_ &&
                           waitid(P_PID, static_cast<id_t>(pid_), &change, WEXITED | WNOHANG | WNOWAIT) == 0 &&
                           change.si_pid == pid_;
  if (!has_changed || change.si_code == CLD_TRAPPED || change.si_code == CLD_STOPPED) return status_;
  run_delay_ = turns_of(pid_, pid_).delay;
  if (waitpid(pid_, &raw, WNOHANG) == pid_) status_ = WIFSIGNALED(raw) ? 128 + WTERMSIG(raw) : WEXITSTATUS(raw);
  return status_;
}

}  // namespace prof
