// The preloaded shim's start in each program.
#include "core/heap/shim/preloaded/connect.h"
#include "core/heap/shim/preloaded/diversions.h"
#include "core/heap/shim/preloaded/interposed.h"
#include "core/heap/shim/sampler.h"
#include "core/heap/shim/writer.h"

// NOLINTBEGIN(readability-identifier-naming): the sanitizers' own names.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __lsan_do_leak_check();
[[gnu::weak, gnu::visibility("default")]] void __tsan_init();
[[gnu::weak, gnu::visibility("default")]] void __msan_init();
}
// NOLINTEND(readability-identifier-naming)

namespace prof::shim {

__thread ThreadState own_state;

namespace {

// It is linked to run before all other constructors, when glibc has not yet set `environ`. musl has, and passes no
// arguments. There, and beside the libpthread of a glibc before 2.34, the constructors of libraries still come first.
[[gnu::constructor]] void start(int /*count*/, char** /*arguments*/, char** environment) {
  find_next_definitions();
  connect(environ != nullptr ? environ : environment);
  if (divert_at_start() || (open_ring() != nullptr && open_ring()->wants_mappings != 0)) expect_nested_hooks();
  // A leak checker would take the shim's notes of addresses for references to their blocks.
  if (__lsan_do_leak_check != nullptr || __tsan_init != nullptr || __msan_init != nullptr) connection.ring = nullptr;
  if (open_ring() != nullptr && watch_for_forks()) fork_mark.pid = static_cast<int32_t>(syscall(SYS_getpid));
  this_thread() = {};
  note_start();
}

}  // namespace
}  // namespace prof::shim
