#include "symbolize/assembly/capstone_library.h"

#include <dlfcn.h>

#include <string>

namespace prof {

// It is loaded only now, since relocating its tables for a dozen CPUs would slow every start of prof.
CapstoneLibrary load_capstone() {
  void* library = dlopen(("libcapstone.so." + std::to_string(CS_API_MAJOR)).c_str(), RTLD_NOW);
  if (library == nullptr) return {};
  return {reinterpret_cast<decltype(&cs_open)>(dlsym(library, "cs_open")),
          reinterpret_cast<decltype(&cs_disasm)>(dlsym(library, "cs_disasm")),
          reinterpret_cast<decltype(&cs_free)>(dlsym(library, "cs_free"))};
}

}  // namespace prof
