// The tables in which HotSpot describes its own data structures, for debuggers.
#pragma once

#include <functional>

#include "jit/reading/remote_memory.h"

namespace prof::java {

/// An integer or a pointer in one of the JVM's structures.
struct Field {
  uint64_t offset = 0;  ///< For a static one, its address.
  uint8_t size = 0;     ///< 0 if this JVM has no such field.

  explicit operator bool() const { return size != 0; }
  /// 0 if it is absent or cannot be read. A static one takes no `object`.
  uint64_t read(RemoteMemory& memory, uint64_t object = 0) const;
  /// Likewise, from a copy of the object.
  uint64_t read(Bytes object) const;
};

struct VmStructs {
  /// `variable` gives the address of one of libjvm's exported variables, or 0. Until the library's constructors have
  /// run, entries are missing.
  static VmStructs read(RemoteMemory& memory, const std::function<uint64_t(std::string_view)>& variable);

  /// The first that exists, each written as in "Method::_constMethod".
  Field field(std::initializer_list<std::string_view> names) const;
  /// 0 if the type is not listed.
  uint64_t size_of(std::string_view type) const;

  absl::flat_hash_map<std::string, Field> fields;
  absl::flat_hash_map<std::string, uint64_t> sizes;
};

}  // namespace prof::java
