// Allocates in known amounts, through every entry point. Usage: allocations MODE
//   exact     each function `site_*` allocates as its comment says
//   sampled   large amounts, for estimates
//   family    a thread, a forked child and an executed one each leak
//   workers   800 forked children allocate 32 KiB each
//   elsewhere allocates on a coroutine's stack, a signal stack and 300 KiB down
//   mappings  maps, moves and unmaps memory
//   serve     leaks a mebibyte for each line of input, and answers it
//   flood     holds many blocks, and frees them all after a line of input
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string_view>

#include "spin.h"

#ifdef WITH_MALLOCX
#include <jemalloc/jemalloc.h>
#endif

// Clang declares the sized forms only on request.
void operator delete(void* block, size_t size) noexcept;
void operator delete[](void* block, size_t size) noexcept;
void operator delete[](void* block, size_t size, std::align_val_t alignment) noexcept;

constexpr size_t kMebibyte = 1 << 20;

template <class T>
ALWAYS_INLINED T used(T value) {
  __asm__ volatile("" : "+r"(value) : : "memory");
  return value;
}

// 100 objects and 10,000 bytes, all temporary.
REAL_FUNCTION void site_malloc() {
  for (int round = 0; round < 100; ++round) free(used(malloc(100)));
}

// 5 objects and 5,120 bytes.
REAL_FUNCTION void site_aligned() {
  void* block = nullptr;
  if (posix_memalign(&block, 64, 1024) != 0) abort();
  for (void* each :
       {block, used(aligned_alloc(256, 1024)), used(memalign(32, 1024)), used(calloc(4, 256)), used(valloc(1024))})
    free(each);
  NO_TAIL_CALL();
}

// 3 objects and 7,000 bytes, of which 4,000 stay. Requests that fail count for nothing.
REAL_FUNCTION void site_realloc() {
  void* block = used(realloc(used(realloc(used<void*>(nullptr), 1000)), 2000));
  block = used(reallocarray(block, 4, 1000));

  if (used(realloc(used(block), used(SIZE_MAX / 2))) != nullptr) abort();
  if (used(reallocarray(used(block), used(SIZE_MAX / 2 + 1), 2)) != nullptr) abort();
}

// 8 objects and 2,048 bytes.
REAL_FUNCTION void site_new() {
  constexpr std::align_val_t kAlignment{64};
  operator delete(used(operator new(256)));
  operator delete(used(operator new(256)), 256);
  operator delete[](used(operator new[](256)));
  operator delete(used(operator new(256, std::nothrow)), std::nothrow);
  operator delete[](used(operator new[](256, std::nothrow)), 256);
  operator delete(used(operator new(256, kAlignment)), kAlignment);
  operator delete[](used(operator new[](256, kAlignment)), 256, kAlignment);
  operator delete(used(operator new(256, kAlignment, std::nothrow)), kAlignment, std::nothrow);
  NO_TAIL_CALL();
}

// Whatever the exception needs. What matters is that the sites after it are still counted.
REAL_FUNCTION void failing_new() {
#ifndef ABORTS_FOR_WANT_OF_MEMORY
  try {
    used(operator new(used(SIZE_MAX / 2)));
    abort();
  } catch (const std::bad_alloc&) {
    NO_TAIL_CALL();
  }
#endif
}

// 10 objects and 10 MiB, all live at the peak.
REAL_FUNCTION void site_spike() {
  void* blocks[10];
  for (void*& block : blocks) block = used(malloc(kMebibyte));
  for (void* block : blocks) free(block);
  NO_TAIL_CALL();
}

// 3 objects and 600 bytes, of which 300 stay.
REAL_FUNCTION void site_mallocx() {
#ifdef WITH_MALLOCX
  sdallocx(used(rallocx(used(mallocx(100, 0)), 200, 0)), 200, 0);
  used(mallocx(300, MALLOCX_ZERO));
#endif
}

REAL_FUNCTION void leak(size_t size) { used(malloc(size)); }

// A gibibyte in tiny blocks, and another in huge ones.
REAL_FUNCTION void site_mixed() {
  for (int round = 0; round < 256; ++round) {
    for (int block = 0; block <= 8192; ++block) free(used(malloc(block == 0 ? 4 * kMebibyte : 512)));
  }
}

REAL_FUNCTION void* in_thread(void* /*nothing*/) {
  pthread_setname_np(pthread_self(), "worker");
  leak(1000);
  return used<void*>(nullptr);
}

REAL_FUNCTION void family(const char* program) {
  pthread_t thread;
  pthread_create(&thread, nullptr, in_thread, nullptr);
  pthread_join(thread, nullptr);
  void* inherited = used(malloc(2000));
  if (fork() == 0) {
    free(inherited);
    leak(3000);
    usleep(100000);
    execl(program, program, "executed", nullptr);
  }
  wait(nullptr);
}

REAL_FUNCTION void serve_request() {
  for (int round = 0; round < 128; ++round) free(used(malloc(256)));
}

REAL_FUNCTION void workers() {
  leak(100);
  for (int worker = 0; worker < 800; ++worker) {
    if (fork() == 0) {
      serve_request();
      _exit(0);
    }
    wait(nullptr);
  }
}

REAL_FUNCTION void on_coroutine() {
  leak(1001);
  NO_TAIL_CALL();
}

REAL_FUNCTION void on_signal_stack(int /*number*/) {
  leak(1002);
  NO_TAIL_CALL();
}

REAL_FUNCTION void sink(int depth) {
  volatile char room[1024];
  room[0] = 0;
  depth == 0 ? leak(1003) : sink(depth - 1);
  room[1] = room[0];
}

// A stack with nothing mapped above it.
stack_t lonely_stack() {
  constexpr size_t kSize = 32 << 10;
  char* start =
      static_cast<char*>(mmap(nullptr, 2 * kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start + kSize, kSize, PROT_NONE);
  return {start, 0, kSize};
}

REAL_FUNCTION void* elsewhere(void* /*nothing*/) {
  ucontext_t back;
  ucontext_t coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = lonely_stack();
  coroutine.uc_link = &back;
  makecontext(&coroutine, on_coroutine, 0);
  swapcontext(&back, &coroutine);

  const stack_t signal_stack = lonely_stack();
  sigaltstack(&signal_stack, nullptr);
  struct sigaction action {};
  action.sa_handler = on_signal_stack;
  action.sa_flags = SA_ONSTACK;
  sigaction(SIGUSR1, &action, nullptr);
  raise(SIGUSR1);
  sink(300);
  return used<void*>(nullptr);
}

// As where a fiber's stack is carved out of the main one.
REAL_FUNCTION void under_a_guard_page() {
  constexpr size_t kLargestPage = 64 << 10;
  alignas(kLargestPage) char room[kLargestPage];
  mprotect(used(room), sizeof room, PROT_NONE);
  leak(1004);
  mprotect(room, sizeof room, PROT_READ | PROT_WRITE);
}

// 4 MiB and then 6 MiB, of which 5 MiB stay. A reservation, and the allocator's own mappings, count for nothing.
REAL_FUNCTION void site_mmap() {
  void* start = mmap(nullptr, 4 * kMebibyte, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  start = mremap(start, 4 * kMebibyte, 6 * kMebibyte, MREMAP_MAYMOVE);
  munmap(static_cast<char*>(start) + kMebibyte, kMebibyte);
  used(mmap(nullptr, 64 * kMebibyte, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

bool next_line() {
  char byte = 0;
  return write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &byte, 1) == 1;
}

REAL_FUNCTION void flood() {
  static void* blocks[100000];
  for (void*& block : blocks) block = used(malloc(100));
  next_line();
  for (void* block : blocks) free(block);
  for (int round = 0; round < 1000; ++round) free(used(malloc(100)));
  next_line();
}

int main(int /*argc*/, char** argv) {
  const std::string_view mode = argv[1];
  if (mode == "exact") {
    site_realloc();
    failing_new();
    errno = EDOM;
    site_malloc();
    if (errno != EDOM) abort();
    site_aligned();
    site_new();
    site_spike();
    site_mallocx();
  }
  if (mode == "sampled") site_mixed();
  if (mode == "family") family(argv[0]);
  if (mode == "workers") workers();
  if (mode == "executed") leak(4000);
  if (mode == "elsewhere") {
    pthread_t thread;
    pthread_create(&thread, nullptr, elsewhere, nullptr);
    pthread_join(thread, nullptr);
    elsewhere(nullptr);
    under_a_guard_page();
  }
  if (mode == "mappings") {
    site_mmap();
    site_spike();
  }
  while (mode == "serve" && next_line()) leak(kMebibyte);
  if (mode == "flood") flood();
  return 0;
}
