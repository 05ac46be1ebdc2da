// A short run through every shape of frame that a compiler makes, and through libc, for the single-step oracle.
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "spin.h"

#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static volatile unsigned long sink;

REAL_FUNCTION unsigned long leaf(unsigned long x) { return x * 2862933555777941757UL + 3037000493UL; }

REAL_FUNCTION unsigned long saves_registers(unsigned long x) {
  const unsigned long a = leaf(x);
  const unsigned long b = leaf(a);
  const unsigned long c = leaf(b);
  const unsigned long d = leaf(c);
  const unsigned long e = leaf(d);
  return (leaf(e) ^ a) + b * c + (d ^ e) * x;
}

REAL_FUNCTION unsigned long large_frame(unsigned long x) {
  char buffer[9000];
  buffer[x % sizeof buffer] = 1;
  ESCAPE(buffer);
  return saves_registers(x) + 1;
}

REAL_FUNCTION unsigned long variable_frame(unsigned long x) {
  char buffer[x % 200 + 1];
  ESCAPE(buffer);
  return large_frame(x) + 2;
}

REAL_FUNCTION unsigned long aligned_frame(unsigned long x) {
  _Alignas(128) char buffer[128];
  ESCAPE(buffer);
  return variable_frame(x) + 3;
}

// GCC realigns this one through a second pointer to its arguments, and its CFI for the epilogue is wrong.
REAL_FUNCTION unsigned long realigned_frame(unsigned long x) {
  _Alignas(64) char fixed[64];
  char varying[x % 90 + 1];
  ESCAPE(fixed);
  ESCAPE(varying);
  return aligned_frame(x) + x;
}

REAL_FUNCTION unsigned long variadic(int count, ...) {
  va_list rest;
  va_start(rest, count);
  unsigned long sum = 0;
  while (count-- > 0) sum += leaf(va_arg(rest, unsigned long));
  va_end(rest);
  return sum;
}

REAL_FUNCTION unsigned long early_exit(unsigned long x) {
  if (x % 3 == 0) return x;
  if (x == 77777) abort();
  return variadic(8, x, x, x, x, x, x, x, x) + leaf(x);
}

REAL_FUNCTION unsigned long tail_call(unsigned long x) { return early_exit(x + 1); }

REAL_FUNCTION unsigned long jump_table(unsigned long x) {
  switch (x % 7) {
    case 0: return leaf(x) + x;
    case 1: return tail_call(x) * x;
    case 2: return realigned_frame(x) - x;
    case 3: return x >> 3;
    case 4: return saves_registers(x) ^ x;
    case 5: return variable_frame(x);
    default: return 11;
  }
}

REAL_FUNCTION unsigned long recurse(unsigned long x, int depth) {
  char buffer[x % 16 + 1];  // So that the caller of the frames below depends on its frame pointer.
  ESCAPE(buffer);
  return depth == 0 ? jump_table(x) : recurse(leaf(x), depth - 1) ^ jump_table(x + 1);
}

static int by_hash(const void* left, const void* right) {
  return leaf(*(const unsigned long*)left) < leaf(*(const unsigned long*)right) ? -1 : 1;
}

static void on_signal(int number) { sink = jump_table((unsigned long)number); }

REAL_FUNCTION void through_libc(unsigned long x) {
  unsigned long* values = malloc(12 * sizeof *values);
  for (int i = 0; i < 12; ++i) values[i] = x = leaf(x);
  qsort(values, 12, sizeof *values, by_hash);
  char text[80];
  snprintf(text, sizeof text, "%lu %s %.3f", values[0], "and", (double)(x % 1000) / 7);
  sink = strlen(text) + strtoul(text, NULL, 10);
  free(values);
  sink = (unsigned long)time(NULL);
  struct timespec coarse;  // The fine clock would start over at every step.
  clock_gettime(CLOCK_MONOTONIC_COARSE, &coarse);
  raise(SIGUSR1);
  NO_TAIL_CALL();
}

int main(void) {
  const struct sigaction action = {.sa_handler = on_signal};
  sigaction(SIGUSR1, &action, NULL);
  for (unsigned long round = 0; round < 12; ++round) sink = recurse(round, 6);
  for (unsigned long round = 0; round < 3; ++round) through_libc(round);
  return 0;
}
