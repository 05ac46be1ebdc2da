// Works under DEPTH frames of half a kilobyte. Usage: deep_recursion DEPTH [alternate|flicker|climb]
// With "alternate", two callers take turns, each with a leaf of its own, so that a wrong join shows.
// With "flicker", they do so many times between two samples.
// With "climb", it also works at every level on the way down.
#include <string.h>

#include "spin.h"

static int climbs;
static int flickers;

ALWAYS_INLINED void leaf_work(void) {
  for (volatile int left = flickers ? 9000 : 0; left > 0; --left) continue;
  if (!flickers) spin(3);
}
REAL_FUNCTION void leaf_a(void) { leaf_work(); }
REAL_FUNCTION void leaf_b(void) { leaf_work(); }

REAL_FUNCTION void sink(int depth, void (*leaf)(void)) {
  volatile char room[512];
  room[0] = 0;
  if (climbs) spin(1);
  if (depth == 0) {
    leaf();
  } else {
    sink(depth - 1, leaf);
  }
  room[1] = room[0];
}

REAL_FUNCTION void caller_a(int depth) { FOR_CPU_SECONDS(flickers ? 2e-5 : 0.1) sink(depth, leaf_a); }
REAL_FUNCTION void caller_b(int depth) { FOR_CPU_SECONDS(flickers ? 2e-5 : 0.1) sink(depth, leaf_b); }

int main(int argc, char** argv) {
  const char* mode = argc > 2 ? argv[2] : "";
  climbs = strcmp(mode, "climb") == 0;
  flickers = strcmp(mode, "flicker") == 0;
  FOR_CPU_SECONDS(0.6) {
    caller_a(atoi(argv[1]));
    if (flickers || strcmp(mode, "alternate") == 0) caller_b(atoi(argv[1]));
  }
  return 0;
}
