// Two functions with the same code, for a linker to fold: main > first > first_part, and second > second_part.
#include "spin.h"

ALWAYS_INLINED void second_part(void) {
  for (long left = 100000000; left > 0; --left) __asm__ volatile("" : "+r"(left));
}

REAL_FUNCTION void second(void) { second_part(); }

ALWAYS_INLINED void first_part(void) {
  for (long left = 100000000; left > 0; --left) __asm__ volatile("" : "+r"(left));
}

REAL_FUNCTION void first(void) { first_part(); }

int main(void) {
  FOR_CPU_SECONDS(0.3) {
    first();
    second();
  }
  return 0;
}
