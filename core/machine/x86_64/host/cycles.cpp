#include "core/machine/cycle_counter.h"

namespace prof {

uint64_t CycleClock::cycles() { return __builtin_ia32_rdtsc(); }

}  // namespace prof
