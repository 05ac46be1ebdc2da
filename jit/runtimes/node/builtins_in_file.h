// What even a stripped file of V8 tells of its builtins: its own list of their names, and where their code lies.
#pragma once

#include "core/process/address_space.h"
#include "jit/runtimes/node/builtins.h"

namespace prof::node {

/// `list` is where the names are, if a symbol says so. `memory` and the mapping's file must outlive the result.
Builtins::Source builtins_in_file(const Mapping& mapping, std::optional<ElfAddress> list, RemoteMemory& memory);

}  // namespace prof::node
