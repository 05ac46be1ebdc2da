#include "core/source/perf/denial.h"

#include <fmt/format.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/process/procfs.h"

namespace prof {
namespace {

// Debian's kernels at 3, and Ubuntu's at 4, ask for CAP_SYS_ADMIN and nothing less.
Error explain_paranoia(const Rights& rights) {
  std::string cause =
      fmt::format("perf_event_open is refused because kernel.perf_event_paranoid is {}", rights.paranoid);
  const std::string lower = "run `sudo sysctl kernel.perf_event_paranoid=2`";
  if (rights.is_in_user_namespace)
    return {cause + ", and no user of a user namespace is exempt", lower + " on the host, or attach from there"};
  if (rights.has_perfmon) cause += ", at which CAP_PERFMON does not help";
  if (!rights.is_root && rights.can_gain_sys_admin) return {cause, lower + ", or run prof with sudo"};
  return {rights.is_root ? cause + ", and root here lacks CAP_SYS_ADMIN" : cause,
          lower + " on the host, or run prof as root with CAP_SYS_ADMIN (in Docker: --cap-add SYS_ADMIN)"};
}

}  // namespace

Rights Rights::own() {
  constexpr int kSysAdmin = 21;
  constexpr int kPerfmon = 38;
  const auto has = [](const char* set, int capability) {
    return (parse_integer<uint64_t>(status_field(getpid(), set).value_or(""), 16).value_or(0) >> capability & 1) != 0;
  };
  const std::optional<std::string> users = read_file("/proc/self/uid_map");
  return {.paranoid = kernel_setting("perf_event_paranoid").value_or(2),
          .is_root = geteuid() == 0,
          .has_seccomp = status_field(getpid(), "Seccomp").value_or("0") != "0",
          .is_in_user_namespace = users && users->find("4294967295") == std::string::npos,
          .has_perfmon = has("CapEff", kPerfmon),
          .has_sys_admin = has("CapEff", kSysAdmin),
          .can_gain_sys_admin = has("CapBnd", kSysAdmin)};
}

// A filter speaks before the kernel does, usually with EPERM or ENOSYS. The kernel's own checks give EACCES.
std::optional<Error> explain_denial(int error, const Rights& rights) {
  const bool is_paranoid = rights.paranoid > 2 && (!rights.has_sys_admin || rights.is_in_user_namespace);
  if (error == EACCES && is_paranoid) return explain_paranoia(rights);
  if (error != EACCES && error != EPERM && (error != ENOSYS || !rights.has_seccomp)) return std::nullopt;
  if (rights.has_seccomp && error != EACCES) {
    const char* allow = !is_paranoid ? "allow that call (in Docker: --cap-add PERFMON)"
                        : rights.is_in_user_namespace
                            ? "allow that call and lower the host's kernel.perf_event_paranoid to 2"
                            : "allow that call and run prof as root with CAP_SYS_ADMIN, which this "
                              "kernel.perf_event_paranoid asks for (in Docker: --cap-add SYS_ADMIN)";
    return Error("perf_event_open is refused by a seccomp filter, as in a container",
                 std::string(allow) + ", or attach from outside with `prof record -p`");
  }
  return Error(rights.has_seccomp ? "perf_event_open is refused by a security policy or a seccomp filter"
                                  : "perf_event_open is refused by a security policy",
               rights.is_root ? "look for the denial in the kernel's audit log, and allow it" : "run prof with sudo");
}

}  // namespace prof
