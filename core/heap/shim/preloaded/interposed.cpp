// Only what libc itself defines is interposed. A symbol such as `mallocx` would change the course of programs that test
// for it, and `operator new` has no next definition in a C program that loads C++ later. Those are diverted instead.
#include "core/heap/shim/preloaded/interposed.h"

#include <dlfcn.h>
#include <malloc.h>

#include <cstdarg>
#include <cstdlib>

#include "core/heap/shim/preloaded/diversions.h"
#include "core/heap/shim/preloaded/next_definition.h"
#include "core/heap/shim/sampler.h"
#include "core/heap/shim/writer.h"

namespace prof::shim {
namespace {

uint64_t number(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
void* pointer(uint64_t number) { return reinterpret_cast<void*>(number); }

/// The next definition of a function. The loader may call one before the shim's constructor.
template <class Result, class... Arguments>
struct Next {
  const char* name;
  Result (*function)(Arguments...) = nullptr;

  Result operator()(Arguments... arguments) const {
    if (function == nullptr) [[unlikely]]
      find_next_definitions();
    return function != nullptr ? function(arguments...) : Result();
  }
  void find() { function = reinterpret_cast<decltype(function)>(next_definition_of(name)); }
};

Next<void*, size_t> next_malloc{"malloc"};
Next<void, void*> next_free{"free"};
Next<void*, size_t, size_t> next_calloc{"calloc"};
Next<void*, void*, size_t> next_realloc{"realloc"};
Next<void*, void*, size_t, size_t> next_reallocarray{"reallocarray"};
Next<void*, size_t, size_t> next_memalign{"memalign"};
Next<void*, size_t, size_t> next_aligned_alloc{"aligned_alloc"};
Next<int, void**, size_t, size_t> next_posix_memalign{"posix_memalign"};
Next<void*, size_t> next_valloc{"valloc"};
Next<void*, size_t> next_pvalloc{"pvalloc"};
// A sanitizer may start up in the midst of the search, and cannot do without this one.
Next<void*, void*, size_t, int, int, int, off_t> next_mmap{
    "mmap", [](void* hint, size_t size, int protection, int flags, int fd, off_t offset) {
      return reinterpret_cast<void*>(syscall(SYS_mmap, hint, size, long{protection}, long{flags}, long{fd}, offset));
    }};
Next<int, void*, size_t> next_munmap{"munmap"};
Next<void*, void*, size_t, size_t, int, void*> next_mremap{"mremap"};
Next<void*, const char*, int> next_dlopen{"dlopen"};

[[gnu::noinline]] void* watched_malloc(size_t size) {
  return pointer(allocate(size, [&] { return number(next_malloc(size)); }));
}

void* refund_and_watch(size_t size) {
  this_thread().countdown += size;
  return watched_malloc(size);
}

/// Where the two commonest calls jump once they have found nothing to record.
void* (*after_malloc)(size_t) = refund_and_watch;
void (*after_free)(void*) = [](void* block) { next_free(block); };

[[gnu::noinline]] void watched_free(void* block) {
  release_if_sampled(number(block));
  after_free(block);
}

bool wants_mappings() { return open_ring() != nullptr && open_ring()->wants_mappings != 0; }

void note_mapping(void* start, size_t size, wire::Kind kind = wire::Kind::kMapping) {
  send_with_stack(kind, number(start), size);
}

void note_unmapping(void* start, size_t size, Nanoseconds time) {
  send_release(wire::Kind::kUnmapping, number(start), size, time);
}

}  // namespace

void find_next_definitions() {
  static bool has_begun = false;
  if (has_begun) return;
  has_begun = true;
  const auto find = [](auto&... next) { (next.find(), ...); };
  find(next_malloc, next_free, next_calloc, next_realloc, next_reallocarray, next_memalign, next_aligned_alloc,
       next_posix_memalign, next_valloc, next_mmap, next_munmap, next_mremap, next_dlopen, next_pvalloc);
  // glibc has had it only since 2.26. A program may get it from a library that it loads later, and then calls the
  // shim's.
  if (next_reallocarray.function == nullptr) {
    next_reallocarray.function = [](void* block, size_t count, size_t size) {
      return next_realloc(block, product(count, size));
    };
  }
  after_malloc = next_malloc.function;
  after_free = next_free.function;
}

void expect_nested_hooks() { after_malloc = refund_and_watch; }

}  // namespace prof::shim

using namespace prof::shim;

#pragma GCC visibility push(default)
extern "C" {

void* malloc(size_t size) noexcept {
  if (size >= (this_thread().countdown & fork_mark.mask)) [[unlikely]]
    return watched_malloc(size);
  this_thread().countdown -= size;
  return after_malloc(size);
}

void free(void* block) noexcept {
  if (sampled_blocks.may_hold(number(block))) [[unlikely]]
    return watched_free(block);
  after_free(block);
}

void* calloc(size_t count, size_t size) noexcept {
  // glibc's loader lists a library's symbol versions once it has mapped all that a dlopen needs.
  constexpr size_t kSizeOfVersion = 24;
  if (size == kSizeOfVersion) [[unlikely]]
    divert_if_loading(__builtin_return_address(0));
  return pointer(allocate(product(count, size), [&] { return number(next_calloc(count, size)); }));
}

void* realloc(void* block, size_t size) noexcept {
  return pointer(resize(number(block), size, [&] { return number(next_realloc(block, size)); }));
}

void* reallocarray(void* block, size_t count, size_t size) noexcept {
  return pointer(
      resize(number(block), product(count, size), [&] { return number(next_reallocarray(block, count, size)); }));
}

void* memalign(size_t alignment, size_t size) noexcept {
  return pointer(allocate(size, [&] { return number(next_memalign(alignment, size)); }));
}

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return pointer(allocate(size, [&] { return number(next_aligned_alloc(alignment, size)); }));
}

int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  int error = 0;
  allocate(size, [&] {
    error = next_posix_memalign(block, alignment, size);
    return error == 0 ? number(*block) : 0;
  });
  return error;
}

void* valloc(size_t size) noexcept {
  return pointer(allocate(size, [&] { return number(next_valloc(size)); }));
}

void* pvalloc(size_t size) noexcept {
  return pointer(allocate(size, [&] { return number(next_pvalloc(size)); }));
}

void* mmap(void* hint, size_t size, int protection, int flags, int fd, off_t offset) noexcept {
  void* start = next_mmap(hint, size, protection, flags, fd, offset);
  if (start == MAP_FAILED || !wants_mappings()) return start;
  if ((flags & MAP_FIXED) != 0) note_unmapping(start, size, profs_time());
  if ((flags & MAP_ANONYMOUS) != 0 && protection != PROT_NONE) note_mapping(start, size);
  return start;
}

[[gnu::alias("mmap")]] void* mmap64(void* hint, size_t size, int protection, int flags, int fd,
                                    off64_t offset) noexcept;

int munmap(void* start, size_t size) noexcept {
  if (!wants_mappings()) return next_munmap(start, size);
  const prof::Nanoseconds time = profs_time();
  const int result = next_munmap(start, size);
  if (result == 0) note_unmapping(start, size, time);
  return result;
}

void* mremap(void* old, size_t old_size, size_t size, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  void* wanted = (flags & ~MREMAP_MAYMOVE) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  if (!wants_mappings()) return next_mremap(old, old_size, size, flags, wanted);
  const prof::Nanoseconds time = profs_time();
  void* start = next_mremap(old, old_size, size, flags, wanted);
  if (start == MAP_FAILED) return start;
  note_unmapping(old, old_size, time);
  note_mapping(start, size, prof::wire::Kind::kRemapping);
  return start;
}

// It must end in a jump, since the loader searches the paths of whichever library has called it.
void* dlopen(const char* file, int flags) noexcept {
  if (prof::wire::Ring* ring = open_ring(); ring != nullptr && (flags & RTLD_DEEPBIND) != 0) ring->has_deep_binding = 1;
  return next_dlopen(file, flags);
}

}  // extern "C"
#pragma GCC visibility pop
