#include "tests/support/sandbox.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <stdexcept>

#include "core/machine/architecture.h"
#include "tests/support/paths.h"

namespace prof::test {
namespace {

std::string contents(const Descriptor& file) {
  lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get()).value_or("");
}

}  // namespace

bool is_aarch64() { return host_architecture().elf_machine == EM_AARCH64; }

Job::Job(const std::string& folder, const std::string& script, const std::string& terminal)
    : out_(memory_file({})), err_(memory_file({})) {
  const std::string full = fmt::format(
      "cd '{}' || exit; export PATH=${{PROF_UNDER_TEST:-'{}'}}:$PATH SOURCE='{}' W='{}/tests/workloads' "
      "PROF_RUNTIMES=${{XDG_CACHE_HOME:-$HOME/.cache}}/prof-dev/runtimes "
      "XDG_CACHE_HOME=$PWD/.cache LC_ALL=C; unset DEBUGINFOD_URLS\n"
      "NO_CFI='-fno-asynchronous-unwind-tables -fno-unwind-tables' HARDENED='{}'\n"
      "for c in gcc g++ clang clang++; do eval \"$c() {{ command $c $WORKLOAD_FLAGS \\\"\\$@\\\"; }}\"; done\n{}",
      folder, build_dir(), source_dir(), source_dir(),
      is_aarch64() ? "-mbranch-protection=standard" : "-fcf-protection", script);
  for (const Descriptor* stream : {&out_, &err_}) fcntl(stream->get(), F_SETFL, O_APPEND);
  pid_ = fork();
  if (pid_ != 0) return;
  setsid();
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  const int input = open(terminal.empty() ? "/dev/null" : terminal.c_str(), O_RDWR);
  dup2(input, STDIN_FILENO);
  dup2(terminal.empty() ? out_.get() : input, STDOUT_FILENO);
  dup2(terminal.empty() ? err_.get() : input, STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);
  execlp("bash", "bash", "-c", full.c_str(), nullptr);
  _exit(127);
}

// The leader is reaped only here, so until now its number cannot have gone to anyone else.
Job::~Job() {
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Job::is_running() const {
  siginfo_t info{};
  return waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0;
}

Outcome Job::wait() {
  siginfo_t info{};
  waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOWAIT);
  return {info.si_status + (info.si_code == CLD_EXITED ? 0 : 128), contents(out_), contents(err_)};
}

Sandbox::Sandbox() : folder_(std::filesystem::temp_directory_path() / "prof-test-XXXXXX") {
  if (mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot make " + folder_);
  chmod(folder_.c_str(), 0777);
}

Sandbox::~Sandbox() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

Outcome Sandbox::must(const std::string& script) const {
  Outcome outcome = run("set -e\n" + script);
  if (outcome.status != 0)
    throw std::runtime_error(fmt::format("status {} from: {}\n{}", outcome.status, script, outcome.err));
  return outcome;
}

std::string Sandbox::read(const std::string& name) const {
  std::optional<std::string> content = read_file(path(name));
  if (!content) throw std::runtime_error(name + " is missing");
  return *content;
}

void Sandbox::write(const std::string& name, std::string_view content) const {
  const Descriptor file(open(path(name).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0755));
  if (!write_all(file.get(), content)) throw std::runtime_error("cannot write " + name);
}

bool Sandbox::has(const std::string& name) const { return std::filesystem::exists(path(name)); }

void Sandbox::await(const std::string& condition) const {
  must(fmt::format("until {}; do ((SECONDS < 60)); sleep 0.01; done", condition));
}

std::string Sandbox::as_ordinary_user() {
  return geteuid() == 0 ? "setpriv --reuid=65534 --regid=65534 --clear-groups " : "";
}

std::string Sandbox::ordinary_prof() const {
  if (geteuid() != 0) return "prof";
  must("test -e prof || cp \"$(command -v prof)\" .");
  return as_ordinary_user() + "./prof";
}

}  // namespace prof::test
