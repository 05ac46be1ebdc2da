#include "core/source/perf/cpus.h"

#include <sched.h>

#include <array>

#include "core/base/text.h"
#include "core/source/perf/perf_event.h"

namespace prof {
namespace {

constexpr int kMostCpus = 8192;  // As in the largest kernels.

std::string cpu_setting(const std::string& name) { return read_file("/sys/devices/system/cpu/" + name).value_or(""); }

/// A task's event may be opened for any CPU that could ever be plugged in.
bool is_possible(int cpu) {
  return open_perf_event(base_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY), 0, cpu) || errno != EINVAL;
}

}  // namespace

std::set<int> parse_cpu_list(std::string_view text) {
  std::set<int> cpus;
  for (text = trimmed(text); !text.empty();) {
    std::string_view item = take_until(text, ',');
    const int first = parse_integer<int>(take_until(item, '-')).value_or(kMostCpus);
    const int last = std::min(parse_integer<int>(item).value_or(first), kMostCpus - 1);
    for (int cpu = first; cpu <= last; ++cpu) cpus.insert(cpu);
  }
  return cpus;
}

std::set<int> running_cpus(int32_t pid) {
  std::set<int> cpus = parse_cpu_list(cpu_setting("online"));
  std::array<cpu_set_t, kMostCpus / CPU_SETSIZE> allowed{};
  sched_getaffinity(pid, sizeof allowed, allowed.data());
  for (size_t cpu = 0; cpu < kMostCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof allowed, allowed.data())) cpus.insert(static_cast<int>(cpu));
  }
  return cpus;
}

// Each CPU makes every fork of the target dearer. So the hundreds of empty sockets that some hypervisors offer are not
// all taken, and nor are hyperthreads that have been switched off.
Cpus cpus_to_sample() {
  constexpr int kEmptySockets = 4;
  Cpus cpus{running_cpus()};
  std::set<int> present = parse_cpu_list(cpu_setting("present"));
  present.insert(cpus.running.begin(), cpus.running.end());
  const int first_empty = present.empty() ? 0 : *present.rbegin() + 1;
  if (!trimmed(cpu_setting("smt/control")).ends_with("off")) cpus.spare = std::move(present);
  std::erase_if(cpus.spare, [&](int cpu) { return cpus.running.contains(cpu); });
  for (int cpu = first_empty; cpu < first_empty + kEmptySockets && is_possible(cpu); ++cpu) cpus.spare.insert(cpu);
  for (std::set<int>* listed : {&cpus.running, &cpus.spare}) {
    while (!listed->empty() && *listed->rbegin() > 0 && !is_possible(*listed->rbegin()))
      listed->erase(*listed->rbegin());
  }
  if (cpus.running.empty()) cpus.running.insert(0);
  return cpus;
}

}  // namespace prof
