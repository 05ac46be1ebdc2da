// Faults that run through a function's CFI on a CPU with a link register. They lead to true return addresses at the
// wrong depth, so no walk would fail on them, and they have to be looked for before the CFI is used.
#pragma once

#include "core/unwind/rules/cfi.h"

namespace prof {

enum class CfiFault : uint8_t {
  kNone,
  /// LLVM up to 14 describes a prologue only once it is over, and an epilogue not at all.
  kRightOnlyAtCalls,
  /// glibc's lazy binding is entered with the return address pushed, and does not count that as part of its frame.
  kEnteredWithFrame,
};

/// The sign of kEnteredWithFrame in one rule.
bool saves_outside_frame(const Architecture& architecture, const Rule& rule);

CfiFault find_cfi_fault(const Architecture& architecture, const ElfFile& file, FileCfi& cfi, ElfRange function);

/// For a `pc` that seems to be in glibc's _start, if it is in the stub through which a static program's main is called.
std::optional<Rule> rule_of_stub_after_start(const Architecture& architecture, const ElfFile& file, ElfAddress pc);

/// For a frame that is running at `pc`. glibc's _start says that it has no caller one instruction late, and goes on
/// saying so in that stub.
std::optional<Rule> rule_at_edge_of_start(const Architecture& architecture, const ElfFile& file, FileCfi& cfi,
                                          const Rule& stated, ElfAddress pc);

}  // namespace prof
