// The calls of Capstone, which prints arm64's instructions.
#pragma once

#include <capstone/capstone.h>

namespace prof {

struct CapstoneLibrary {
  decltype(&cs_open) open = nullptr;
  decltype(&cs_disasm) disassemble = nullptr;
  decltype(&cs_free) free = nullptr;
};

/// Its members are null if it is not installed.
CapstoneLibrary load_capstone();

}  // namespace prof
