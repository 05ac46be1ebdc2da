#include "core/source/perf/perf_event.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "core/source/perf/denial.h"
#include "core/source/refusal.h"

namespace prof {

perf_event_attr base_attributes(uint32_t type, uint64_t config) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = type;
  attributes.config = config;
  attributes.disabled = 1;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  return attributes;
}

// The kernel writes to the attributes on some errors, so they are a copy.
static Descriptor open_event(const perf_event_attr& wanted, int target, int cpu, uint64_t flags) {
  const auto open = [&](perf_event_attr attributes, bool is_for_host_only) {
    attributes.exclude_guest = is_for_host_only;
    return Descriptor(
        static_cast<int>(syscall(SYS_perf_event_open, &attributes, target, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC)));
  };
  Descriptor event = open(wanted, false);
  // Apple's CPUs cannot count within a guest, and refuse an event that does not say so.
  if (!event && wanted.type == PERF_TYPE_HARDWARE && (errno == EINVAL || errno == EOPNOTSUPP))
    return open(wanted, true);
  return event;
}

Descriptor open_perf_event(const perf_event_attr& attributes, int32_t tid, int cpu) {
  return open_event(attributes, tid, cpu, 0);
}

Descriptor open_cpu_event(const perf_event_attr& attributes, const Descriptor& cgroup, int cpu) {
  return open_event(attributes, cgroup.get(), cpu, cgroup ? PERF_FLAG_PID_CGROUP : 0);
}

Error explain_refusal(int error, int32_t pid) {
  const bool denied = error == EACCES || error == EPERM;
  if (error == EMFILE || error == ENFILE) {
    return {"too many open files: sampling takes several for each CPU", "raise the limit with `ulimit -Hn`"};
  }
  if (error == ENOMEM) return {"the kernel has no memory for more events", "record fewer threads, or free some"};
  if (error == ESRCH) return explain_absence(pid);
  if (denied && pid != 0) return explain_foreign_process(pid);
  if (error == ENOENT || error == EOPNOTSUPP)
    return {"one of this machine's CPUs has no counter that can sample the event", "leave out -e"};
  if (const std::optional<Error> denial = explain_denial(error, Rights::own())) return *denial;
  if (error == ENOSYS) return {"this kernel has no perf_event", "use one built with CONFIG_PERF_EVENTS"};
  return {"perf_event_open failed: " + errno_text(error), "prof needs Linux 4.9 or later, outside any emulator"};
}

}  // namespace prof
