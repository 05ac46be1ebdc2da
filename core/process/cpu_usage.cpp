#include "core/process/cpu_usage.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/process/procfs.h"
#include "core/process/selection.h"

namespace prof {
namespace {

int64_t take_number(std::string_view& text) { return parse_integer<int64_t>(take_word(text)).value_or(0); }

Nanoseconds from_ticks(int64_t ticks) { return ticks * (kSecond / sysconf(_SC_CLK_TCK)); }

}  // namespace

Turns turns_of(int32_t pid, int32_t tid) {
  const std::string text = read_file(fmt::format("/proc/{}/task/{}/schedstat", pid, tid)).value_or("");
  std::string_view rest = trimmed(text);
  const auto sleeps = parse_integer<int64_t>(status_field(tid, "voluntary_ctxt_switches").value_or(""));
  return {take_number(rest), take_number(rest), sleeps.value_or(0)};
}

MachineTime machine_time() {
  const std::string text = read_file("/proc/stat").value_or("");
  std::string_view rest = text;
  take_word(rest);
  std::array<int64_t, 8> ticks{};
  for (int64_t& each : ticks) each = take_number(rest);
  const auto [user, nice, system, idle, io, interrupts, soft_interrupts, stolen] = ticks;
  return {from_ticks(user + nice + system + interrupts + soft_interrupts), from_ticks(stolen)};
}

Nanoseconds cpu_time_of(int32_t pid) {
  const StatLine line = read_stat(fmt::format("/proc/{}/stat", pid)).value_or(StatLine{});
  return from_ticks(static_cast<int64_t>(line.fields[14] + line.fields[15] + line.fields[16] + line.fields[17]));
}

std::map<int32_t, Nanoseconds> cpu_time_below(std::span<const int32_t> roots) {
  std::map<int32_t, Nanoseconds> times;
  for (const int32_t pid : Selection{.has_children = true}.find_beside(roots)) times[pid] = cpu_time_of(pid);
  return times;
}

}  // namespace prof
