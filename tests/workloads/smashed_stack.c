// Half the time runs with garbage in place of a return address. Usage: smashed_stack GARBAGE
#include "spin.h"

REAL_FUNCTION void under_garbage(void) { spin(2); }
REAL_FUNCTION void intact(void) { spin(2); }

REAL_FUNCTION void smash(unsigned long garbage) {
  volatile unsigned long* slot = (unsigned long*)__builtin_frame_address(0) + 1;
  const unsigned long saved = *slot;
  *slot = garbage == 1 ? (unsigned long)intact + 1 : garbage;
  under_garbage();
  *slot = saved;
}

int main(int argc, char** argv) {
  FOR_CPU_SECONDS(0.4) {
    smash(argc > 1 ? strtoul(argv[1], NULL, 0) : 0);
    intact();
  }
  return 0;
}
