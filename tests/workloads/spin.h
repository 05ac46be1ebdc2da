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

ALWAYS_INLINED double seconds_on(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/// The CPU time of this thread, so that a workload yields as many samples on a busy machine as on an idle one.
ALWAYS_INLINED double cpu_seconds() { return seconds_on(CLOCK_THREAD_CPUTIME_ID); }

/// The kernel preempts a thread as it reads its CPU time, which is then where ptrace finds it. So that is read only
/// when the time could be up: at `due`, by the wall clock.
ALWAYS_INLINED int has_cpu_left(double until, double* due) {
  const double wall = seconds_on(CLOCK_MONOTONIC);
  if (wall >= *due) *due = wall + (until - cpu_seconds());
  return wall < *due;
}

#define FOR_CPU_SECONDS(seconds) for (double until = cpu_seconds() + (seconds), due = 0; has_cpu_left(until, &due);)
