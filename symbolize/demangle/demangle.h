// Symbols as people write them.
#pragma once

#include <string>
#include <string_view>

namespace prof {

/// C++, Rust, D, OCaml and the JVM's signatures demangled, without parameter lists, ABI tags or hashes. The pieces and
/// clones that a compiler makes of a function (.cold, .part.0, .isra.0) get the function's own name.
std::string short_name(std::string_view symbol);

/// The same, with parameter lists, tags and hashes.
std::string full_name(std::string_view symbol);

/// For a symbol that is known to be Ada's.
std::string ada_name(std::string_view symbol);

bool is_mangled(std::string_view symbol);

}  // namespace prof
