#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "cli/commands/doctor/diagnosis.h"
#include "core/machine/architecture.h"
#include "core/process/procfs.h"
#include "core/source/perf/perf_source.h"
#include "core/source/ptrace/tracer.h"

namespace prof {
namespace {

using Grade = Diagnosis::Grade;

Diagnosis try_counters() {
  try {
    find_event_kind("cycles");
    return {Grade::kGood, "counters", "the CPU's own events can be sampled"};
  } catch (const Error&) {
    return {Grade::kLimited, "counters", "there are none, so -e takes only cpu-clock and page-faults",
            "in a virtual machine, have its host pass the PMU through (QEMU: -cpu host,pmu=on)"};
  }
}

Diagnosis try_kernel_symbols() {
  const Descriptor file(open("/proc/kallsyms", O_RDONLY | O_CLOEXEC));
  const std::string start = file ? read_all(file.get(), 1 << 16).value_or("") : "";
  if (start.find("\nffff") != std::string::npos)
    return {Grade::kGood, "kernel names", "/proc/kallsyms gives addresses"};
  const bool is_root = geteuid() == 0;
  const int64_t restriction = kernel_setting("kptr_restrict").value_or(0);
  return {Grade::kLimited, "kernel names", "/proc/kallsyms hides its addresses",
          restriction <= int{is_root} ? "give prof CAP_SYSLOG"
          : is_root                   ? "run `sysctl kernel.kptr_restrict=1`"
                                      : "run `sudo sysctl kernel.kptr_restrict=0`"};
}

std::string locked_memory_fix() {
  return fmt::format("run `ulimit -l 65536`, or if that is refused `{}sysctl kernel.perf_event_mlock_kb=8192`",
                     geteuid() == 0 ? "" : "sudo ");
}

Diagnosis try_bpf(const SamplingOptions& options, ModuleTable& modules, Warnings& warnings) {
  try {
    Copier copier;
    const PerfSource source(options, modules, warnings, &copier);
    return {Grade::kGood, "sampler",
            fmt::format("bpf, which copies {} KiB of stack, and interpreters' frames", copier.limit() >> 10)};
  } catch (const Error& refusal) {
    return {Grade::kLimited, "sampler",
            "perf, which stitches deep stacks and stops interpreters' threads, since " + refusal.cause(),
            refusal.fix()};
  }
}

/// Returns whether it works.
bool try_perf_event(std::vector<Diagnosis>& found) {
  ModuleTable modules;
  Warnings warnings;
  SamplingOptions options{.register_mask = host_architecture().sampled_register_mask};
  try {
    Diagnosis sampler = try_bpf(options, modules, warnings);
    options.reports_switches = true;
    const PerfSource source(options, modules, warnings);
    found.push_back({Grade::kGood, "perf_event", "threads can be sampled without being stopped"});
    found.push_back(std::move(sampler));
    const bool is_short = source.traits().has_small_rings;
    found.push_back({is_short ? Grade::kLimited : Grade::kGood, "locked memory",
                     fmt::format("samples hold {} KiB of stack{}", (source.traits().stack_size + 512) >> 10,
                                 is_short ? ", and some may be lost when every CPU is busy" : ""),
                     is_short ? locked_memory_fix() : ""});
    found.push_back(source.traits().samples_kernel
                        ? try_kernel_symbols()
                        : Diagnosis{Grade::kLimited, "kernel time", "it can only be shown as [unsampled]",
                                    geteuid() == 0
                                        ? "give prof CAP_PERFMON"
                                        : "run `sudo sysctl kernel.perf_event_paranoid=1`, or run prof with sudo"});
    found.push_back(source.traits().sees_wakes
                        ? Diagnosis{Grade::kGood, "wakers", "--wall sees who ends each wait"}
                        : Diagnosis{Grade::kLimited, "wakers", "--wall cannot see who ends a wait",
                                    geteuid() == 0 ? "mount tracefs at /sys/kernel/tracing, and give prof CAP_PERFMON"
                                                   : "run prof with sudo"});
    found.push_back(try_counters());
    return true;
  } catch (const Error& refusal) {
    found.push_back({Grade::kLimited, "perf_event", refusal.cause(), refusal.fix()});
    return false;
  }
}

Diagnosis try_ptrace() {
  const pid_t child = fork();
  if (child == 0) _exit(static_cast<int>(sleep(60)));
  if (child < 0) throw Error("cannot start a process: " + errno_text(errno), "check `ulimit -u`");
  Diagnosis found{Grade::kGood, "ptrace", "threads can be stopped and read"};
  if (!Tracer().request_stop(child)) {
    const Error refusal = explain_ptrace_refusal(errno, child);
    found = {Grade::kLimited, "ptrace", refusal.cause(), refusal.fix()};
  } else if (kernel_setting("yama/ptrace_scope") > 0 && geteuid() != 0) {
    found = {Grade::kLimited, "ptrace", "only for commands that prof starts, so -p cannot dump, stitch or show waits",
             "run `sudo sysctl kernel.yama.ptrace_scope=0`"};
  }
  kill(child, SIGKILL);
  for (int status = 0; waitpid(child, &status, 0) == child && WIFSTOPPED(status);) continue;
  return found;
}

}  // namespace

std::vector<Diagnosis> examine_machine() {
  std::vector<Diagnosis> found;
  const bool has_perf_event = try_perf_event(found);
  found.push_back(try_ptrace());
  if (!has_perf_event && found.back().finding.find("refused") != std::string::npos)
    found.front().grade = found.back().grade = Grade::kBad;
  return found;
}

}  // namespace prof
