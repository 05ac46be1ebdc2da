// How libunwind's symbols are reached. `shared` loads the machine's library, and `portable` has it linked in.
#pragma once

// libunwind's names are macros for the CPU's own.
#define PROF_TEXT(name) #name
#define PROF_LIBUNWIND_NAME(name) PROF_TEXT(name)

namespace prof {

/// Throws Error if it cannot be had.
void* libunwind_symbol(const char* name);

}  // namespace prof
