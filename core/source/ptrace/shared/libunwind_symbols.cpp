#include "core/source/ptrace/libunwind_symbols.h"

#include <dlfcn.h>

#include "core/base/error.h"
#include "core/machine/stopped_registers.h"

namespace prof {

void* libunwind_symbol(const char* name) {
  static void* const library = dlopen(kUnwindLibrary, RTLD_NOW | RTLD_GLOBAL) != nullptr
                                   ? dlopen("libunwind-ptrace.so.0", RTLD_NOW | RTLD_GLOBAL)
                                   : nullptr;
  void* found = library == nullptr ? nullptr : dlsym(RTLD_DEFAULT, name);
  if (found == nullptr) throw Error("libunwind-ptrace cannot be loaded", "install it (on Debian: libunwind8)");
  return found;
}

}  // namespace prof
