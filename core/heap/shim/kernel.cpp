#include "core/heap/shim/kernel.h"

#include <cstdarg>

#include "raw_call.h"  // In the folder of the CPU that is built for.

extern "C" long syscall(long number, ...) noexcept {
  constexpr long kLowestError = -4095;
  va_list rest;
  va_start(rest, number);
  std::array<long, 6> arguments{};
  for (long& argument : arguments) argument = va_arg(rest, long);
  va_end(rest);
  const long result = prof::shim::raw_call(number, arguments);
  return result < 0 && result >= kLowestError ? -1 : result;
}
