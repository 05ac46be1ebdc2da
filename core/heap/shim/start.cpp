// The shim's start in each program: it connects to prof, and diverts the allocator functions that prof has found.
#include <fcntl.h>

#include <span>

#include "core/heap/shim/interposed.h"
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
namespace {

using wire::Signature;

/// No function that is diverted has more than five arguments, and all of them are integers or pointers.
template <Signature::Action action>
uint64_t handle(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, const wire::Entry& entry) {
  const std::array<uint64_t, Signature::kNone + 1> arguments = {a, b, c, d, e, 1};
  const auto call = [&] {
    return reinterpret_cast<uint64_t (*)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t)>(entry.original)(a, b, c, d,
                                                                                                            e);
  };
  const uint64_t block = arguments[entry.signature.block];
  const uint64_t size = product(arguments[entry.signature.count], arguments[entry.signature.size]);
  uint64_t result = 0;
  if constexpr (action == Signature::kAllocate) {
    result = allocate(size, call);
  } else if constexpr (action == Signature::kAllocateInto) {
    allocate(size, [&] { return static_cast<int>(result = call()) == 0 ? *reinterpret_cast<uint64_t*>(block) : 0; });
  } else if constexpr (action == Signature::kRelease) {
    release(block);
    result = call();
  } else if constexpr (action == Signature::kResize) {
    result = resize(block, size, call);
  } else {
    // It reports the size that the block has, which may be up to a third argument's worth more than was asked for.
    result = call();
    if (result >= size) resize(block, std::min(result, size + std::min(c, result)), [&] { return block; });
  }
  return result;
}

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

// It is linked to run before all other constructors, when glibc has not yet set `environ`. musl has, and passes no
// arguments. There, and beside the libpthread of a glibc before 2.34, the constructors of libraries still come first.
[[gnu::constructor]] void start(int /*count*/, char** /*arguments*/, char** environment) {
  const ErrnoKeeper keeper;
  const auto address = [](auto* function) { return reinterpret_cast<uint64_t>(function); };
  const wire::Handlers handlers = {address(handle<Signature::kAllocate>), address(handle<Signature::kAllocateInto>),
                                   address(handle<Signature::kRelease>), address(handle<Signature::kResize>),
                                   address(handle<Signature::kResizeInPlace>)};
  find_next_definitions();
  find_clock();
  wire::Plan plan;
  const bool has_plan = connect(environ != nullptr ? environ : environment, handlers, plan);
  if (has_plan && !(has_one_thread() && carry_out(plan))) report_failed_plan();
  if (has_plan || (open_ring() != nullptr && open_ring()->wants_mappings != 0)) expect_nested_hooks();
  // A leak checker would take the shim's notes of addresses for references to their blocks.
  if (__lsan_do_leak_check != nullptr || __tsan_init != nullptr || __msan_init != nullptr) disconnect();
  if (open_ring() != nullptr) watch_for_forks();
  this_thread = {};
  note_start();
}

}  // namespace
}  // namespace prof::shim
