// Code that is hard to name. Usage: odd_code plugins|moved|stubs|pieces
// Built with -DPLUGIN=name -DUNITS=n, it is a library for the first mode.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cpu.h"
#include "spin.h"

#ifdef PLUGIN
void PLUGIN(void) { spin(UNITS); }
#else

// Each library is unloaded before the next comes, so both get the same address.
REAL_FUNCTION void run_plugin(const char* path, const char* name) {
  void* library = dlopen(path, RTLD_NOW);
  void (*function)(void) = (void (*)(void))dlsym(library, name);
  function();
  dlclose(library);
}

enum { kLargestPage = 64 << 10 };

__attribute__((aligned(kLargestPage))) REAL_FUNCTION void moved(void) { spin(3); }

// As programs do to get their text onto huge pages.
REAL_FUNCTION void move_to_anonymous_memory(void* page) {
  const size_t size = (size_t)getpagesize();
  char* copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(copy, page, size);
  __builtin___clear_cache(copy, copy + size);
  mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, page);
  mprotect(page, size, PROT_READ | PROT_EXEC);
}

#ifdef __x86_64__
static void* volatile* slot;
static void* volatile slot_target;

static void release_stub(int number) {
  (void)number;
  *slot = slot_target;
}

// The stub is one jump, which some CPUs all but never stop at. So until a timer rings, it jumps to itself.
static void hold_stub(void) {
  char* stub = NULL;
  __asm__("lea labs@PLT(%%rip), %0" : "=r"(stub));
  char* jump = memmem(stub, 16, "\xff\x25", 2);
  int32_t distance = 0;
  memcpy(&distance, jump + 2, sizeof distance);
  char* place = jump + 6 + distance;
  mprotect(place - (uintptr_t)place % (uintptr_t)getpagesize(), 1, PROT_READ | PROT_WRITE);
  slot = (void* volatile*)place;
  slot_target = *slot;
  *slot = stub;
  signal(SIGALRM, release_stub);
  ualarm(10000, 0);
}
#else
static void hold_stub(void) {}
#endif

REAL_FUNCTION void call_stubs(void) {
  hold_stub();
  for (int i = 0; i < 100000; ++i) __asm__ volatile("" : : "r"(labs(i)));
}

// What GCC makes of a function that it splits, and a function with an alias, in assembly that gives no size.
REAL_FUNCTION void whole_rest(void) __asm__("whole.part.0");
void whole_rest(void) { spin(3); }
REAL_FUNCTION void whole(void) {
  whole_rest();
  NO_TAIL_CALL();
}
void bare(void);
__asm__(".text; .globl __bare, bare; __bare: bare: " CALL_AND_RETURN("whole"));

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  if (strcmp(mode, "moved") == 0) move_to_anonymous_memory((void*)moved);
  FOR_CPU_SECONDS(argc > 2 ? atof(argv[2]) : 0.5) {
    if (strcmp(mode, "plugins") == 0) {
      run_plugin("./light.so", "light");
      run_plugin("./heavy.so", "heavy");
    }
    if (strcmp(mode, "moved") == 0) moved();
    if (strcmp(mode, "stubs") == 0) call_stubs();
    if (strcmp(mode, "pieces") == 0) bare();
  }
  return 0;
}
#endif
