// What the workloads share: a loop of known cost, and ways to keep the compiler from reshaping the call tree.
#pragma once

#include <stdlib.h>
#include <time.h>

#define REAL_FUNCTION __attribute__((noinline))
#define ALWAYS_INLINED static inline __attribute__((always_inline))
#define NO_TAIL_CALL() __asm__ volatile("" : : : "memory")

/// About a third of a millisecond for each unit. A chain of multiplications costs the same wherever it is placed.
ALWAYS_INLINED void spin(long units) {
  unsigned long state = 3;
  for (long left = units * 250007; left > 0; --left) {
    state = state * state + 1;
    __asm__ volatile("" : "+r"(state));
  }
}

/// The CPU time of this thread, so that a workload yields as many samples on a busy machine as on an idle one.
ALWAYS_INLINED double cpu_seconds() {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

#define FOR_CPU_SECONDS(seconds) for (double until = cpu_seconds() + (seconds); cpu_seconds() < until;)
