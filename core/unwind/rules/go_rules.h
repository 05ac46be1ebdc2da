// Rules for Go's functions, from the runtime's own table.
#pragma once

#include "core/binary/go_table.h"
#include "core/machine/architecture.h"

namespace prof {

/// A goroutine that is away on the system stack may have a return address that follows no call: the first byte of a
/// function before Go 1.21, and on arm64 a place in that function's prologue.
bool is_go_placeholder(const Architecture& architecture, const GoTable& table, ElfAddress return_address);

/// `analysed` gives the rule that the instructions prove. It is asked only about assembly, which follows no convention.
Rule go_rule(const Architecture& architecture, const GoTable& table, const GoTable::Function& function,
             ElfAddress address, absl::FunctionRef<std::optional<Rule>()> analysed);

}  // namespace prof
