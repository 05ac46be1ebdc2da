// What dlsym(RTLD_NEXT) and dladdr do. Before glibc 2.34 they are in libdl, and a small image may have no libdl.
#pragma once

#include <cstdint>

namespace prof::shim {

/// The first function called `name` in a library that was loaded after the shim; null if there is none.
void* next_definition_of(const char* name);
/// The same in any library, or in the vDSO.
void* first_definition_of(const char* name);

struct Extent {
  uint64_t start = 0;
  uint64_t size = 0;
};
/// Its size is 0 if there is none.
Extent extent_of_library_at(uint64_t address);
/// So far, whether or not they still are.
uint64_t libraries_loaded();

}  // namespace prof::shim
