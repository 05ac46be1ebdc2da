// A system call with no C library.
#pragma once

#include <array>

namespace prof::shim {

/// Returns the error's number, negated, on failure.
inline long raw_call(long number, const std::array<long, 6>& arguments) {
  const auto [a, b, c, d, e, f] = arguments;
  register long call asm("x8") = number;
  register long first asm("x0") = a;
  register long second asm("x1") = b;
  register long third asm("x2") = c;
  register long fourth asm("x3") = d;
  register long fifth asm("x4") = e;
  register long sixth asm("x5") = f;
  asm volatile("svc 0"
               : "+r"(first)
               : "r"(call), "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
               : "memory");
  return first;
}

}  // namespace prof::shim
