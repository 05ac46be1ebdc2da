#include "../../spin.h"

void backInGo(void);  // NOLINT(readability-identifier-naming): Go's own spelling.

REAL_FUNCTION void inner_c(void) { spin(1); }

REAL_FUNCTION void enter_c(void) {
  spin(1);
  backInGo();
  NO_TAIL_CALL();
}
