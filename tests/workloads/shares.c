// main > work > light (a quarter of the time) and heavy (the rest).
// Usage: shares [SECONDS [SIGNAL]]. With a signal's number, it ends by raising that signal.
#include <signal.h>

#include "spin.h"

#ifndef HEAVY
#define HEAVY heavy
#endif

REAL_FUNCTION void light(void) { spin(1); }
REAL_FUNCTION void HEAVY(void) { spin(3); }

REAL_FUNCTION void work(double seconds) {
  FOR_CPU_SECONDS(seconds) {
    light();
    HEAVY();
  }
}

int main(int argc, char** argv) {
  work(argc > 1 ? atof(argv[1]) : 0.5);
  if (argc > 2) raise(atoi(argv[2]));
  return 0;
}
