#include "core/source/ptrace/thread_status.h"

#include <fmt/format.h>
#include <unistd.h>

#include "core/base/descriptor.h"
#include "core/base/text.h"
#include "core/process/procfs.h"
#include "core/process/scope.h"

namespace prof {
namespace {

std::optional<std::string> thread_file(int32_t pid, int32_t tid, const char* name) {
  return read_file(fmt::format("/proc/{}/task/{}/{}", pid, tid, name));
}

}  // namespace

std::optional<ThreadStatus> thread_status(int32_t pid, int32_t tid) {
  const std::optional<StatLine> line = read_stat(fmt::format("/proc/{}/task/{}/stat", pid, tid));
  if (!line) return std::nullopt;
  const auto& fields = line->fields;
  constexpr uint64_t kForkedWithoutExec = 0x40;  // PF_FORKNOEXEC
  const Nanoseconds tick = kSecond / sysconf(_SC_CLK_TCK);
  return ThreadStatus{line->state,
                      {fields[26], fields[27], fields[28]},
                      fields[23],
                      static_cast<Nanoseconds>(fields[14] + fields[15]) * tick,
                      static_cast<Nanoseconds>(fields[16] + fields[17]) * tick,
                      (fields[9] & kForkedWithoutExec) == 0};
}

ThreadTimes thread_times(int32_t pid, int32_t tid, const ThreadStatus& status) {
  const std::string statistics = thread_file(pid, tid, "schedstat").value_or("");
  std::string_view rest = statistics;
  const Nanoseconds exact = parse_integer<Nanoseconds>(take_word(rest)).value_or(0);
  return {exact > 0 ? exact : status.ticked_cpu, parse_integer<Nanoseconds>(take_word(rest)).value_or(0)};
}

bool may_spoil_exec(int32_t pid, int32_t tid, const ThreadStatus& status) {
  constexpr Nanoseconds kYouth = 20 * kMillisecond;
  static const bool can_spoil = geteuid() != 0 && status_field(getpid(), "NoNewPrivs") != "1";
  return can_spoil && tid == pid && !status.has_execed && thread_times(tid, tid, status).cpu < kYouth;
}

std::vector<int32_t> children_of(int32_t pid, int32_t tid) {
  static const bool is_listed = thread_file(getpid(), gettid(), "children").has_value();
  std::vector<int32_t> children;
  const std::string list = is_listed ? thread_file(pid, tid, "children").value_or("") : "";
  for (std::string_view rest = list; const auto child = parse_integer<int32_t>(take_word(rest));)
    children.push_back(*child);
  if (is_listed || tid != pid) return children;
  for (const int32_t other : Scope().processes()) {
    if (status_field(other, "PPid") == std::to_string(pid)) children.push_back(other);
  }
  return children;
}

}  // namespace prof
