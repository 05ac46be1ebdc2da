// Work that does not run on an ordinary stack. Usage: other_stacks signal|context|fiber|untouched
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "cpu.h"
#include "spin.h"

enum { kStackSize = 1 << 18 };

REAL_FUNCTION void busy(void) { FOR_CPU_SECONDS(0.5) spin(1); }

static void handler(int number) {
  busy();
  __asm__ volatile("" : : "r"(number));
}

REAL_FUNCTION void interrupted(void* stack) {
  const stack_t alternate = {.ss_sp = stack, .ss_size = kStackSize};
  const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
  sigaltstack(&alternate, NULL);
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
  NO_TAIL_CALL();
}

REAL_FUNCTION void coroutine(void) {
  busy();
  exit(0);
}

REAL_FUNCTION void start_context(void* stack) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = kStackSize};
  makecontext(&context, coroutine, 0);
  setcontext(&context);
}

// As hand-written fiber libraries do it: a null return address, and a jump.
REAL_FUNCTION void start_fiber(char* stack) {
  __asm__ volatile(JUMP_ONTO_STACK("coroutine") : : "r"(stack + kStackSize));
}

// The kernel's copy stops at the first page of the array.
REAL_FUNCTION void under_untouched_pages(void) {
  char array[40000];
  __asm__ volatile("" : : "r"(array));
  busy();
  NO_TAIL_CALL();
}

REAL_FUNCTION void far_down(void) {
  char array[1 << 20];
  __asm__ volatile("" : : "r"(array));
  under_untouched_pages();
  NO_TAIL_CALL();
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  char* stack = mmap(NULL, kStackSize + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (strcmp(mode, "signal") == 0) interrupted(stack);
  if (strcmp(mode, "context") == 0) start_context(stack);
  if (strcmp(mode, "fiber") == 0) start_fiber(stack);
  if (strcmp(mode, "untouched") == 0) far_down();
  return 0;
}
