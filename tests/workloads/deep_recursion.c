// Works under DEPTH frames of half a kilobyte. Usage: deep_recursion DEPTH [brief|long|sleep [MILLISECONDS]]
// With "brief", one long dive is followed by many of some microseconds, under another caller and with another leaf.
// With "sleep", it sleeps down there instead.
#include <string.h>
#include <unistd.h>

#include "spin.h"

REAL_FUNCTION void leaf_a(void) { spin(3); }

REAL_FUNCTION void leaf_b(void) {
  for (int left = 100000; left > 0; --left) __asm__ volatile("");
}

static int sleep_milliseconds = 400;

REAL_FUNCTION void leaf_asleep(void) {
  usleep(sleep_milliseconds * 1000);
  NO_TAIL_CALL();
}

REAL_FUNCTION void sink(int depth, void (*leaf)(void)) {
  volatile char room[512];
  room[0] = 0;
  if (depth == 0) {
    leaf();
  } else {
    sink(depth - 1, leaf);
  }
  room[1] = room[0];
}

REAL_FUNCTION void caller_a(int depth, double seconds) { FOR_CPU_SECONDS(seconds) sink(depth, leaf_a); }
REAL_FUNCTION void caller_b(int depth, double seconds) { FOR_CPU_SECONDS(seconds) sink(depth, leaf_b); }

// It leaves nothing of a dive to be read.
REAL_FUNCTION void shallow(void) {
  char room[250000];
  memset(room, 0, sizeof room);
  __asm__ volatile("" : : "r"(room) : "memory");
}

int main(int argc, char** argv) {
  const char* mode = argc > 2 ? argv[2] : "";
  const int depth = atoi(argv[1]);
  if (strcmp(mode, "sleep") == 0) {
    if (argc > 3) sleep_milliseconds = atoi(argv[3]);
    sink(depth, leaf_asleep);
  } else if (strcmp(mode, "brief") == 0) {
    caller_a(depth, 0.2);
    FOR_CPU_SECONDS(1) {
      caller_b(depth, 1e-5);
      shallow();
      spin(1);
    }
  } else {
    caller_a(depth, strcmp(mode, "long") == 0 ? 2 : 0.6);
  }
  return 0;
}
