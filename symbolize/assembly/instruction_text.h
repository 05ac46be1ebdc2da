// Machine instructions as GNU's tools print them.
#pragma once

#include <string>

#include "core/base/byte_reader.h"

namespace prof {

struct InstructionText {
  std::string text;
  uint8_t size = 0;
};

/// Of the one at the start of `code`, which is not empty, for x86-64 or arm64. Bytes that are none are shown as data.
/// Throws Error if the library for that CPU is missing.
InstructionText print_instruction(uint16_t elf_machine, Bytes code, uint64_t address);

}  // namespace prof
