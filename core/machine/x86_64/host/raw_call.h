// A system call with no C library.
#pragma once

#include <array>

namespace prof::shim {

/// Returns the error's number, negated, on failure.
inline long raw_call(long number, const std::array<long, 6>& arguments) {
  register long fourth asm("r10") = arguments[3];
  register long fifth asm("r8") = arguments[4];
  register long sixth asm("r9") = arguments[5];
  asm volatile("syscall"
               : "+a"(number)
               : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
}

}  // namespace prof::shim
