#include "core/base/limits.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "core/base/descriptor.h"
#include "core/base/error.h"
#include "core/base/mapped_region.h"
#include "core/base/text.h"

namespace prof {
namespace {

constexpr size_t kStackSize = 4 << 20;

rlim_t limit_of(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

std::optional<Nanoseconds> cpu_limit() {
  const rlim_t seconds = limit_of(RLIMIT_CPU);
  return seconds < INT32_MAX ? std::optional(static_cast<Nanoseconds>(seconds) * kSecond) : std::nullopt;
}

/// In bytes, from a line of /proc/self/status.
rlim_t own_size(std::string_view field) {
  const std::string status = read_file("/proc/self/status").value_or("");
  std::string_view rest = std::string_view(status).substr(std::min(status.find(field), status.size()));
  take_word(rest);
  return parse_integer<rlim_t>(take_word(rest)).value_or(0) << 10;
}

/// The limit that leaves the least room, if that has been less than `room`.
const char* memory_limit_within(rlim_t room) {
  const rlim_t space = limit_of(RLIMIT_AS);
  const rlim_t data = limit_of(RLIMIT_DATA);
  if (std::min(space, data) == RLIM_INFINITY) return nullptr;
  if (room != RLIM_INFINITY && std::min(space, data) > own_size("VmPeak:") + room) return nullptr;
  return space <= data ? "ulimit -v" : "ulimit -d";
}

}  // namespace

int run_with_ample_stacks(const std::function<int()>& work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackSize);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
  if (limit_of(RLIMIT_STACK) >= kStackSize) return work();

  // The work stays on this thread, since it forks and takes the process's signals.
  const MappedRegion stack = MappedRegion::anonymous(kStackSize);
  if (!stack) return work();
  mprotect(stack.bytes().data(), page_size(), PROT_NONE);
  static const std::function<int()>* task = nullptr;
  static int status = 0;
  task = &work;
  ucontext_t caller;
  ucontext_t callee;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = stack.bytes().data(), .ss_size = kStackSize};
  callee.uc_link = &caller;
  makecontext(
      &callee, [] { status = (*task)(); }, 0);
  swapcontext(&caller, &callee);
  return status;
}

// Unlike an ignored signal, a handled one has its default action again in a command.
void survive_file_size_limit() {
  struct sigaction action {};
  if (sigaction(SIGXFSZ, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = [](int /*number*/) {};
  sigaction(SIGXFSZ, &action, nullptr);
}

bool has_memory_for(size_t bytes) { return static_cast<bool>(MappedRegion::anonymous(bytes)); }

void exit_at_cpu_limit(int status) {
  static volatile sig_atomic_t exit_status = 0;
  const bool is_arranged = exit_status != 0;
  exit_status = status;
  const std::optional<Nanoseconds> limit = cpu_limit();
  struct sigaction action {};
  if (is_arranged || !limit || sigaction(SIGXCPU, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = [](int /*number*/) {
    write_all(STDERR_FILENO, "prof: it has used up its own CPU time; raise `ulimit -t`\n");
    _exit(exit_status);
  };
  sigaction(SIGXCPU, &action, nullptr);
  // At a hard limit the kernel sends SIGKILL, with no warning.
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGXCPU;
  const itimerspec when{.it_value = to_timespec(std::max<Nanoseconds>(*limit - *limit / 10, 1))};
  if (timer_t timer{}; timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0)
    timer_settime(timer, TIMER_ABSTIME, &when, nullptr);
}

bool is_short_of_cpu_time() {
  static const std::optional<Nanoseconds> limit = cpu_limit();
  return limit && now(CLOCK_PROCESS_CPUTIME_ID) > std::max(*limit / 2, *limit * 4 / 5 - 10 * kSecond);
}

std::string tight_limit() {
  std::array<Descriptor, 3> spare;
  for (Descriptor& each : spare) {
    each = Descriptor(open("/", O_PATH | O_CLOEXEC));
    if (!each && errno == EMFILE) return "ulimit -n";
  }
  const char* limit = memory_limit_within(32 << 20);
  return limit == nullptr ? "" : limit;
}

std::string explain(const std::exception& failure) {
  if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr) {
    const char* limit = memory_limit_within(RLIM_INFINITY);
    return limit == nullptr ? "out of memory; free some, or use a machine with more"
                            : fmt::format("out of memory; raise `{}`", limit);
  }
  const auto* refusal = dynamic_cast<const std::system_error*>(&failure);
  if (refusal == nullptr || refusal->code() != std::errc::resource_unavailable_try_again) return failure.what();
  if (const char* limit = memory_limit_within(2 * kStackSize))
    return fmt::format("cannot start a thread: there is no memory for its stack; raise `{}`", limit);
  return fmt::format("cannot start a thread: there are too many tasks; raise {}the cgroup's pids.max",
                     geteuid() == 0 ? "" : "`ulimit -u`, or ");
}

}  // namespace prof
