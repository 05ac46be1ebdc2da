#include "symbolize/demangle/ada_units.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/binary/symbol_table.h"

namespace prof {
namespace {

std::string_view root_of(std::string_view name) { return name.substr(0, name.find("__")); }

/// A quick test that all but Ada's programs fail.
bool mentions_gnat(const ElfFile& file) {
  return file.sections().empty() || std::ranges::any_of(std::array{".dynstr", ".strtab"}, [&](const char* table) {
           return contains(file.section_bytes(table), "__gnat_");
         });
}

}  // namespace

bool AdaUnits::has(std::string_view symbol) {
  const bool is_main = symbol.starts_with("_ada_");
  if (is_main) symbol.remove_prefix(5);
  if (symbol.starts_with('_') || (!is_main && root_of(symbol) == symbol)) return false;
  for (const ElfFile* file : std::exchange(files_, {})) {
    if (!mentions_gnat(*file)) continue;
    bool uses_gnat = false;
    std::vector<std::string_view> roots;
    for_each_symbol_name(*file, [&](std::string_view name, bool is_variable) {
      uses_gnat = uses_gnat || name.starts_with("__gnat_");
      const size_t suffix = name.ends_with("_E") ? 2 : name.ends_with('B') || name.ends_with('S') ? 1 : 0;
      if (is_variable && suffix > 0) roots.push_back(root_of(name.substr(0, name.size() - suffix)));
    });
    if (uses_gnat) roots_.insert(roots.begin(), roots.end());
  }
  return roots_.contains(root_of(symbol));
}

}  // namespace prof
