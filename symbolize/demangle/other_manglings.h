// The manglings of languages other than C++ and Rust. Each function gives nothing for a symbol that is not of its form.
#pragma once

#include <optional>
#include <string>

namespace prof {

std::optional<std::string> demangle_d(const std::string& symbol, bool with_parameters);

/// As in camlStdlib__List__map_482.
std::optional<std::string> demangle_ocaml(std::string_view symbol);

/// As in Ljava/lang/String;indexOf(II)I, which perf's JVMTI agent writes.
std::optional<std::string> demangle_jvm(std::string_view symbol, bool with_parameters);

/// Many a C name has GNAT's form, so the caller must know that this one is Ada's.
std::optional<std::string> demangle_ada(const std::string& symbol);

}  // namespace prof
