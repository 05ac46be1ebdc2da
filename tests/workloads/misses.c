// A loop whose time is a cache miss, just before a divide. Usage: misses SECONDS_OF_CPU
#include <stdio.h>

#include "spin.h"

enum { kCount = 1 << 23 };

ALWAYS_INLINED unsigned long follow(const unsigned* next, unsigned long place) { return next[place]; }

REAL_FUNCTION unsigned long chase(const unsigned* next, unsigned long divisor) {
  unsigned long sum = 0;
  for (unsigned long place = 1, step = 0; step < 100000; ++step) {
    place = (follow(next, place) + sum % 2) % kCount;
    sum += place / divisor;
  }
  if (sum == 1) puts("one");
  return sum;
}

int main(int argc, char** argv) {
  static unsigned next[kCount];
  for (unsigned place = 0; place < kCount; ++place) next[place] = (place * 1664525 + 1013904223) % kCount;
  unsigned long divisor = 3;
  FOR_CPU_SECONDS(argc > 1 ? atof(argv[1]) : 1) divisor = chase(next, divisor) % 7 + 3;
  return 0;
}
