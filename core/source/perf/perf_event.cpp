#include "core/source/perf/perf_event.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <numeric>

#include "core/base/text.h"
#include "core/process/procfs.h"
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
static Descriptor open_event(perf_event_attr attributes, int target, int cpu, uint64_t flags) {
  return Descriptor(
      static_cast<int>(syscall(SYS_perf_event_open, &attributes, target, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC)));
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
  const std::optional<int64_t> paranoid = kernel_setting("perf_event_paranoid");
  if (denied && paranoid > 2 && geteuid() != 0) {
    return {fmt::format("perf_event_open is refused because kernel.perf_event_paranoid is {}", paranoid.value_or(0)),
            "run `sudo sysctl kernel.perf_event_paranoid=2`, or run prof with sudo"};
  }
  if ((denied || error == ENOSYS) && status_field(getpid(), "Seccomp").value_or("0") != "0") {
    return {"perf_event_open is refused by a seccomp filter, as in a container",
            "allow that call (in Docker: --cap-add PERFMON), or attach from outside with `prof record -p`"};
  }
  if (denied)
    return {"perf_event_open is refused by a security policy",
            remedy_for_refusal(paranoid > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON")};
  if (error == ENOSYS) return {"this kernel has no perf_event", "use one built with CONFIG_PERF_EVENTS"};
  return {"perf_event_open failed: " + errno_text(error), "prof needs Linux 4.9 or later, outside any emulator"};
}

std::vector<int> parse_cpu_list(std::string_view text) {
  constexpr int kMostCpus = 1 << 16;
  std::vector<int> cpus;
  for (text = trimmed(text); !text.empty();) {
    std::string_view item = take_until(text, ',');
    const int first = parse_integer<int>(take_until(item, '-')).value_or(kMostCpus);
    const int last = std::min(parse_integer<int>(item).value_or(first), kMostCpus - 1);
    for (int cpu = first; cpu <= last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

std::vector<int> online_cpus() {
  std::vector<int> cpus = parse_cpu_list(read_file("/sys/devices/system/cpu/online").value_or(""));
  if (cpus.empty()) {
    cpus.resize(static_cast<size_t>(std::max(1L, sysconf(_SC_NPROCESSORS_ONLN))));
    std::iota(cpus.begin(), cpus.end(), 0);
  }
  return cpus;
}

}  // namespace prof
