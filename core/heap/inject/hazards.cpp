#include "core/heap/inject/hazards.h"

#include <fmt/format.h>
#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/heap/diverter.h"
#include "core/heap/inject/seccomp.h"
#include "core/heap/inject/stopped_process.h"
#include "core/machine/architecture.h"
#include "core/machine/stopped_registers.h"
#include "core/process/living_thread.h"
#include "core/process/title.h"

namespace prof {
namespace {

struct NeededCall {
  long number;
  const char* name;
  CallVerdict worst;  ///< That can be borne.
};

constexpr auto kNeededCalls = std::to_array<NeededCall>({
    // The borrowed thread's.
    {SYS_close, "close", CallVerdict::kAllowed},
    {SYS_rt_sigprocmask, "rt_sigprocmask", CallVerdict::kAllowed},
    {SYS_mmap, "mmap", CallVerdict::kMayFail},
    {SYS_socketpair, "socketpair", CallVerdict::kMayFail},
    {SYS_recvmsg, "recvmsg", CallVerdict::kMayFail},
    // That with which any thread goes on with a sleep after a stop.
    {SYS_restart_syscall, "restart_syscall", CallVerdict::kAllowed},
    // The agent's.
    {SYS_getpid, "getpid", CallVerdict::kAllowed},
    {SYS_gettid, "gettid", CallVerdict::kAllowed},
    {SYS_clock_gettime, "clock_gettime", CallVerdict::kMayFail},
    {SYS_futex, "futex", CallVerdict::kMayFail},
    {SYS_nanosleep, "nanosleep", CallVerdict::kMayFail},
    {SYS_madvise, "madvise", CallVerdict::kMayFail},
    {SYS_munmap, "munmap", CallVerdict::kMayFail},
    {SYS_process_vm_readv, "process_vm_readv", CallVerdict::kMayFail},
});

Error hazard(int32_t pid, const std::string& reason, std::string_view fix = kPageFaultAlternative) {
  return {fmt::format("injecting could harm process {}: {}", pid, reason), std::string(fix)};
}

// Filters are only ever added to. So in a container whose first process has as many as prof and as the thread, all
// three have just the runtime's, and prof itself makes every one of the calls.
bool has_only_the_containers_filters(int32_t pid, int32_t tid) {
  const std::optional<std::string> count = status_field(tid, "Seccomp_filters");
  return count && count != "0" && count == status_field(getpid(), "Seccomp_filters") &&
         count == status_field(1, "Seccomp_filters") && pid_namespace_of(pid) == pid_namespace_of(getpid());
}

void check_filters(int32_t pid, const std::set<std::string>& filters) {
  const uint32_t architecture = host_architecture().elf_machine | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;
  for (const std::string& bytes : filters) {
    SeccompFilter filter(bytes.size() / sizeof(sock_filter));
    std::memcpy(filter.data(), bytes.data(), bytes.size());
    for (const NeededCall& call : kNeededCalls) {
      if (judge_call(filter, architecture, call.number) > call.worst)
        throw hazard(pid, fmt::format("its seccomp filter does not allow {}", call.name));
    }
  }
}

void check_limit(int32_t pid, __rlimit_resource resource, std::string_view field, std::string_view name) {
  constexpr uint64_t kHeadroom = 4 * sizeof(wire::Ring);
  const std::string text = status_field(living_thread_of(pid), field).value_or("");
  std::string_view used = text;
  rlimit limit{};
  if (prlimit(pid, resource, nullptr, &limit) == 0 &&
      limit.rlim_cur < (parse_integer<uint64_t>(take_word(used)).value_or(0) << 10) + kHeadroom)
    throw hazard(pid, fmt::format("it is close to its limit on {}", name), "raise that with prlimit");
}

bool is_frozen(int32_t pid) {
  const std::string cgroup = cgroup_in(read_file(fmt::format("/proc/{}/cgroup", pid)).value_or(""));
  return std::ranges::any_of(std::array{"", "/unified"}, [&](const char* hierarchy) {
    const std::optional<std::string> events =
        read_file(fmt::format("/sys/fs/cgroup{}{}/cgroup.events", hierarchy, cgroup));
    return events && events->find("frozen 1") != std::string::npos;
  });
}

/// An emulator such as Wine gets a signal for each system call from outside its own code.
bool dispatches_calls(int32_t tid) {
  constexpr auto kGetDispatch = static_cast<__ptrace_request>(0x4211);
  std::array<uint64_t, 4> setting{};
  return ptrace(kGetDispatch, tid, sizeof setting, setting.data()) == 0 && setting[0] != 0;
}

}  // namespace

void refuse_if_hazardous(int32_t pid) {
  if (is_frozen(pid)) throw Error(fmt::format("process {} is frozen, as by `docker pause`", pid), "thaw its cgroup");
  check_limit(pid, RLIMIT_AS, "VmSize", "address space");
  check_limit(pid, RLIMIT_DATA, "VmData", "data");
  if (status_field(living_thread_of(pid), "x86_Thread_features").value_or("").find("shstk") != std::string::npos)
    throw hazard(pid, "it has a shadow stack, which a call that is moved would break");
  std::set<int32_t> unfiltered;
  for (const int32_t tid : list_threads(pid)) {
    if (status_field(tid, "Seccomp").value_or("0") == "0" || has_only_the_containers_filters(pid, tid))
      unfiltered.insert(tid);
  }
  std::set<std::string> filters;
  StoppedProcess::hold(pid, [&](StoppedProcess& process) {
    for (const int32_t tid : process.threads()) {
      const std::optional<StoppedRegisters> registers = read_stopped_registers(tid);
      if (!registers) return false;
      if (registers->is_32_bit) throw hazard(pid, "it is a 32-bit program");
      if (registers->thread_pointer == 0) throw hazard(pid, "one of its threads has no thread pointer");
      if (dispatches_calls(tid)) throw hazard(pid, "it emulates system calls");
      if (unfiltered.contains(tid) || status_field(tid, "Seccomp").value_or("0") == "0" ||
          has_only_the_containers_filters(pid, tid))
        continue;
      const std::optional<std::vector<SeccompFilter>> own = seccomp_filters_of(tid);
      if (!own) {
        throw hazard(pid, "it is under seccomp, and prof may not read what that forbids",
                     "run prof as root, outside any container");
      }
      for (const SeccompFilter& filter : *own)
        filters.emplace(reinterpret_cast<const char*>(filter.data()), filter.size() * sizeof(sock_filter));
    }
    return true;
  });
  check_filters(pid, filters);
}

}  // namespace prof
