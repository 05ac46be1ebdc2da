#include "core/process/helper_program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "core/base/descriptor.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/process/procfs.h"

namespace prof {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Nanoseconds cpu_in(const rusage& usage) {
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * kSecond +
         (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * kMicrosecond;
}

std::atomic<Nanoseconds>& helpers_total() {
  static std::atomic<Nanoseconds> total;
  return total;
}

pid_t reap(pid_t pid, int* status, int options) {
  rusage usage{};
  const pid_t ended = wait4(pid, status, options, &usage);
  helpers_total() += cpu_in(usage);
  return ended;
}

}  // namespace

bool gains_rights(const std::string& program) {
  struct stat file {};
  struct statvfs mount {};
  if (stat(program.c_str(), &file) != 0 || statvfs(program.c_str(), &mount) != 0 || (mount.f_flag & ST_NOSUID) != 0 ||
      status_field(getpid(), "NoNewPrivs") == "1")
    return false;
  return ((file.st_mode & S_ISUID) != 0 && file.st_uid != geteuid()) ||
         ((file.st_mode & S_ISGID) != 0 && file.st_gid != getegid());
}

Nanoseconds cpu_of_reaped_commands() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return cpu_in(usage) - helpers_total();
}

std::string find_program(const std::string& name) {
  const auto is_program = [](const std::string& path) {
    return access(path.c_str(), X_OK) == 0 && open_regular_file(path);
  };
  if (name.find('/') != std::string::npos) return is_program(name) ? name : "";
  const char* folders = std::getenv("PATH");
  for (std::string_view rest = folders != nullptr ? folders : "/bin:/usr/bin"; !rest.empty();) {
    const std::string_view folder = take_until(rest, ':');
    if (std::string path = std::string(folder.empty() ? "." : folder) + '/' + name; is_program(path)) return path;
  }
  return {};
}

HelperProgram::HelperProgram(Call call) {
  std::vector<std::string>& arguments = call.arguments;
  std::vector<std::string>& settings = call.settings;
  const size_t overrides = settings.size();
  for (char** setting = environ; *setting != nullptr; ++setting) {
    const std::string_view text = *setting;
    const auto has_same_name = [&](const std::string& other) {
      return other.starts_with(text.substr(0, text.find('=') + 1));
    };
    if (std::ranges::none_of(std::span(settings).first(overrides), has_same_name)) settings.emplace_back(text);
  }
  const auto last_override = settings.begin() + static_cast<ptrdiff_t>(overrides);
  settings.erase(std::remove_if(settings.begin(), last_override, [](auto& text) { return text.ends_with('='); }),
                 last_override);

  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  for (const auto& [stream, given] :
       {std::pair{STDIN_FILENO, -1}, {STDOUT_FILENO, call.output}, {STDERR_FILENO, call.errors}}) {
    if (given < 0) posix_spawn_file_actions_addopen(&streams, stream, "/dev/null", O_RDWR, 0);
    if (given >= 0 && given != stream) posix_spawn_file_actions_adddup2(&streams, given, stream);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);  // Its own group; none blocked.
  if (const int error = posix_spawn(&pid_, arguments.front().c_str(), &streams, &attributes,
                                    pointers_to(arguments).data(), pointers_to(settings).data());
      error != 0) {
    succeeded_ = false;
    failure_ = errno_text(error);
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&streams);
}

HelperProgram::~HelperProgram() {
  if (wait(0)) return;
  kill(-pid_, SIGKILL);
  reap(pid_, nullptr, 0);
}

std::optional<bool> HelperProgram::wait(Nanoseconds patience) {
  for (const Nanoseconds deadline = now() + patience; !succeeded_; usleep(1000)) {
    int status = 0;
    if (const pid_t ended = reap(pid_, &status, WNOHANG); ended != 0) succeeded_ = ended == pid_ && status == 0;
    if (status != 0)
      failure_ = WIFSIGNALED(status) ? "signal " + std::to_string(WTERMSIG(status))
                                     : "status " + std::to_string(WEXITSTATUS(status));
    if (succeeded_ || now() >= deadline) break;
  }
  return succeeded_;
}

}  // namespace prof
