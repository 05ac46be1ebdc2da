#include "core/source/perf/wake_tracepoints.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/text.h"

namespace prof {
namespace {

Descriptor open_tracefs() {
  for (const std::string path : {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"}) {
    if (access((path + "/events").c_str(), X_OK) == 0) return Descriptor(open(path.c_str(), O_PATH | O_CLOEXEC));
  }
  const Descriptor system(static_cast<int>(syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
  if (!system || syscall(SYS_fsconfig, system.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) return {};
  return Descriptor(static_cast<int>(syscall(SYS_fsmount, system.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY)));
}

std::optional<uint64_t> number_after(std::string_view text, std::string_view start) {
  const size_t place = text.find(start);
  if (place == std::string_view::npos) return std::nullopt;
  text.remove_prefix(place + start.size());
  return parse_integer<uint64_t>(text.substr(0, text.find_first_not_of("0123456789")));
}

}  // namespace

std::optional<WakeTracepoints> find_wake_tracepoints() {
  constexpr ino_t kFirstPidNamespace = 0xeffffffc;
  const Descriptor tracefs = open_tracefs();
  if (!tracefs) return std::nullopt;
  const auto format_of = [&](const char* path) {
    return read_all(Descriptor(openat(tracefs.get(), path, O_RDONLY | O_CLOEXEC)).get()).value_or("");
  };
  const std::string waking = format_of("events/sched/sched_waking/format");
  const std::optional<uint64_t> id = number_after(waking, "ID: ");
  const std::optional<uint64_t> offset = number_after(waking, " pid;\toffset:");
  if (!id || !offset) return std::nullopt;
  struct stat status {};
  if (stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == kFirstPidNamespace) return {{*id, *offset}};
  const std::optional<uint64_t> switching = number_after(format_of("events/sched/sched_switch/format"), "ID: ");
  return switching ? std::optional(WakeTracepoints{*id, *offset, switching}) : std::nullopt;
}

}  // namespace prof
