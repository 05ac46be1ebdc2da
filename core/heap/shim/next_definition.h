// What dlsym(RTLD_NEXT) does. Before glibc 2.34 that is in libdl, and a small image may have no libdl.
#pragma once

namespace prof::shim {

/// The first function called `name` in a library that was loaded after the shim; null if there is none.
void* next_definition_of(const char* name);
/// The same in any library, or in the vDSO.
void* first_definition_of(const char* name);

}  // namespace prof::shim
