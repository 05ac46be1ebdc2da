// Throws through a frame that has something to clean up and one that has not: main > catcher > passer > cleaner >
// thrower.
#include "spin.h"

struct Guard {
  ~Guard() { NO_TAIL_CALL(); }
};

REAL_FUNCTION void thrower(int value) {
  if (value >= 0) throw value;
}

REAL_FUNCTION void cleaner(int value) {
  const Guard guard;
  thrower(value);
}

REAL_FUNCTION void passer(int value) {
  cleaner(value);
  NO_TAIL_CALL();
}

REAL_FUNCTION void catcher(int value) {
  try {
    passer(value);
  } catch (...) {
    NO_TAIL_CALL();
  }
}

int main(int argc, char** /*argv*/) {
  FOR_CPU_SECONDS(0.5) {
    for (int round = 0; round < 100; ++round) catcher(argc);
  }
}
