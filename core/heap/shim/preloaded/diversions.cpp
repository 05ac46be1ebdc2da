#include "core/heap/shim/preloaded/diversions.h"

#include <link.h>

#include <span>
#include <utility>

#include "core/heap/shim/handlers.h"
#include "core/heap/shim/preloaded/next_definition.h"

namespace prof::shim {
namespace {

using wire::Signature;

// There is one thread at the start, and later the loader's lock is held.
wire::Handlers handlers;
wire::Plan answer;
const r_debug* loader = nullptr;
Extent loaders_code;
uint64_t libraries_seen = 0;

// Writing through /proc needs no page to be writable and executable, or ever to stop being executable. So if the system
// forbids it, the program is as it was.
bool carry_out(const wire::Plan& plan) {
  const auto diversions = std::span(plan.diversions).first(std::min(plan.count, wire::Plan::kMostDiversions));
  const long memory = syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_WRONLY | O_CLOEXEC);
  const auto write = [&](uint64_t address, const uint8_t* bytes, long size) {
    return syscall(SYS_pwrite64, memory, bytes, size, address) == size;
  };
  bool is_done = memory >= 0;
  for (const wire::Plan::Diversion& each : diversions) {
    if (is_done && each.stub_address % wire::Plan::kRegionSize == 0) {
      is_done =
          map_memory(each.stub_address, wire::Plan::kRegionSize, PROT_READ | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE) == reinterpret_cast<void*>(each.stub_address);
    }
    is_done = is_done && write(each.stub_address, each.stub.data(), wire::Plan::kStubSize);
  }
  for (const wire::Plan::Diversion& each : diversions)
    is_done = is_done && write(each.function, each.patch.data(), each.patch_size);
  if (memory >= 0) syscall(SYS_close, memory);
  return is_done;
}

/// The folder has a link for each thread, and two more.
bool has_one_thread() {
  struct stat status {};
  return read_status("/proc/self/task", status) && status.st_nlink <= 3;
}

}  // namespace

bool divert_at_start() {
  [&]<size_t... actions>(std::index_sequence<actions...>) {
    handlers = {reinterpret_cast<uint64_t>(&handle<static_cast<Signature::Action>(actions)>)...};
  }(std::make_index_sequence<Signature::kAttempt>());
  if (open_ring() == nullptr) return false;
  loader = static_cast<const r_debug*>(first_definition_of("_r_debug"));
  if (loader != nullptr) loaders_code = extent_of_library_at(loader->r_brk);
  libraries_seen = libraries_loaded();
  if (!ask_for_plan(wire::Kind::kHello, handlers, answer)) return false;
  connection.recipe = answer.recipe;
  if (answer.count > 0 && !(has_one_thread() && carry_out(answer))) ++connection.ring->failed_plans;
  const Extent allocator = extent_of_library_at(reinterpret_cast<uint64_t>(next_definition_of("malloc")));
  const bool is_apart =
      answer.is_of_jemalloc != 0 && answer.diversions.front().function - allocator.start < allocator.size;
  return answer.count > 0 && !is_apart;
}

void divert_if_loading(const void* caller) {
  const bool is_loader = reinterpret_cast<uint64_t>(caller) - loaders_code.start < loaders_code.size;
  if (!is_loader || open_ring() == nullptr || loader->r_state != r_debug::RT_ADD) return;
  const uint64_t count = libraries_loaded();
  if (std::exchange(libraries_seen, count) == count || !ask_for_plan(wire::Kind::kLoading, handlers, answer)) return;
  if (answer.count > 0 && !carry_out(answer)) ++connection.ring->failed_plans;
}

}  // namespace prof::shim
