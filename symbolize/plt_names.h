// Names for PLT stubs, which have no symbols.
#pragma once

#include <optional>
#include <string>

#include "core/binary/symbol_table.h"

namespace prof {

/// The symbol that the loader puts into the pointer at `slot`; empty if none.
std::string_view target_of_slot(const ElfFile& file, const SymbolTable& symbols, uint64_t slot);

/// "name@plt" if `address` is in a stub, by the relocation of the pointer that the stub jumps through.
/// "[plt]" for the code that the stubs share. Empty if `address` is not in a PLT.
std::optional<std::string> plt_name(const ElfFile& file, const SymbolTable& symbols, ElfAddress address);

}  // namespace prof
