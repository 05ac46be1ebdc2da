// Diverts the allocator functions that cannot be interposed, as prof plans it.
#pragma once

namespace prof::shim {

/// As the program starts. Returns whether the next malloc may call one of them.
bool divert_at_start();

/// For each call of calloc that the loader might have made, from `caller`. Within dlopen, it diverts the allocators of
/// the libraries that have just been mapped, in which no thread can be yet.
void divert_if_loading(const void* caller);

}  // namespace prof::shim
