#include "core/heap/shim/kernel.h"

#include <initializer_list>

#include "core/heap/shim/next_definition.h"

namespace prof::shim {
namespace {

int (*vdso_clock)(clockid_t, timespec*) = nullptr;

}  // namespace

void find_clock() {
  for (const char* name : {"__vdso_clock_gettime", "__kernel_clock_gettime"}) {
    if (vdso_clock == nullptr) vdso_clock = reinterpret_cast<decltype(vdso_clock)>(first_definition_of(name));
  }
}

Nanoseconds now() {
  timespec time{};
  if (vdso_clock == nullptr || vdso_clock(CLOCK_MONOTONIC, &time) != 0)
    syscall(SYS_clock_gettime, long{CLOCK_MONOTONIC}, &time);
  return from_timespec(time);
}

}  // namespace prof::shim
