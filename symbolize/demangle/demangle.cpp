#include "symbolize/demangle/demangle.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

// libiberty.h would otherwise declare basename() in a way that conflicts with glibc's.
#define HAVE_DECL_BASENAME 1
#include <demangle.h>

#include "core/base/text.h"
#include "symbolize/demangle/other_manglings.h"

namespace prof {
namespace {

/// The demangler's use of the stack grows with the symbol, and its output can grow exponentially.
constexpr size_t kLongestSymbol = 8192;
constexpr size_t kLongestName = 65536;

bool is_clone_tag(std::string_view tag) {
  constexpr std::array<std::string_view, 10> kTags = {"cold", "part",   "isra",       "constprop",   "lto_priv",
                                                      "llvm", "__uniq", "localalias", "specialized", "__part"};
  return std::ranges::count(kTags, tag) > 0;
}

std::string_view without_clone_suffix(std::string_view symbol) {
  std::string_view stem = symbol;
  for (std::string_view rest = symbol;;) {
    const size_t dot = rest.rfind('.');
    if (dot == std::string_view::npos || dot == 0) return stem;
    const std::string_view piece = rest.substr(dot + 1);
    rest = rest.substr(0, dot);
    if (is_clone_tag(piece)) {
      stem = rest;
    } else if (piece.find_first_not_of("0123456789ABCDEF") != std::string_view::npos) {
      return stem;
    }
  }
}

void append_bounded(const char* text, size_t size, void* sink) {
  std::string& name = *static_cast<std::string*>(sink);
  // The callback interface has no way to stop, and holds no resources that unwinding would leak.
  if (name.size() + size > kLongestName) throw std::length_error("demangled name");
  name.append(text, size);
}

std::optional<std::string> demangle_other(const std::string& symbol, bool with_parameters) {
  if (symbol.size() > kLongestSymbol) return std::nullopt;
  if (symbol.starts_with("_D")) return demangle_d(symbol, with_parameters);
  return symbol.starts_with('L') ? demangle_jvm(symbol, with_parameters) : demangle_ocaml(symbol);
}

bool is_cxx_or_rust(std::string_view symbol) { return symbol.starts_with("_Z") || symbol.starts_with("_R"); }

std::string demangle(std::string_view symbol, int cxx_options, int rust_options) {
  const size_t at = std::min(symbol.size(), symbol.find('@', 1));
  const std::string suffix(symbol.substr(at));  // As in name@plt.
  const std::string stem(without_clone_suffix(symbol.substr(0, at)));
  if (!is_cxx_or_rust(stem) || stem.size() > kLongestSymbol)
    return demangle_other(stem, (cxx_options & DMGL_PARAMS) != 0).value_or(stem) + suffix;
  try {
    std::string name;
    // Rust's legacy names are valid C++ names too, so Rust goes first.
    if (rust_demangle_callback(stem.c_str(), rust_options, append_bounded, &name) != 0) return name + suffix;
    name.clear();
    const int options = cxx_options | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
    return (cplus_demangle_v3_callback(stem.c_str(), options, append_bounded, &name) != 0 ? name : stem) + suffix;
  } catch (const std::length_error&) {
    return stem + suffix;
  }
}

}  // namespace

bool is_mangled(std::string_view symbol) {
  return is_cxx_or_rust(symbol) ||
         (starts_with_any(symbol, {"_D", "L", "caml"}) && demangle_other(std::string(symbol), true));
}

std::string ada_name(std::string_view symbol) {
  const std::string name = short_name(symbol);
  const size_t at = std::min(name.size(), name.find('@', 1));
  return demangle_ada(name.substr(0, at)).value_or(name.substr(0, at)) + name.substr(at);
}

std::string short_name(std::string_view symbol) {
  std::string name = demangle(symbol, DMGL_RET_DROP, 0);
  for (size_t tag = name.find("[abi:"); tag != std::string::npos; tag = name.find("[abi:", tag)) {
    name.erase(tag, std::min(name.find(']', tag), name.size()) + 1 - tag);
  }
  return name;
}

std::string full_name(std::string_view symbol) { return demangle(symbol, DMGL_PARAMS | DMGL_RET_DROP, DMGL_VERBOSE); }

}  // namespace prof
