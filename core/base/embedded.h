// Files that the build puts into prof's executable.
#pragma once

#include "core/base/byte_reader.h"

/// At global scope, defines `prof::Bytes name()`, which gives the content of the file at `path`.
#define PROF_EMBED(name, path)                                                                                   \
  __asm__(".pushsection .rodata; .balign 8; " #name "_start: .incbin \"" path "\"; " #name "_end: .popsection"); \
  [[gnu::visibility("hidden")]] extern const uint8_t name##_start __asm__(#name "_start");                       \
  [[gnu::visibility("hidden")]] extern const uint8_t name##_end __asm__(#name "_end");                           \
  static prof::Bytes name() { return {&name##_start, &name##_end}; }
