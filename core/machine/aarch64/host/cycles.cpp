#include "core/machine/cycle_counter.h"

namespace prof {

uint64_t CycleClock::cycles() {
  uint64_t count = 0;
  asm volatile("isb; mrs %0, cntvct_el0" : "=r"(count));
  return count;
}

}  // namespace prof
