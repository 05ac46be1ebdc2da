// The kernel's functions, from /proc/kallsyms.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace prof {

class KernelSymbols {
 public:
  explicit KernelSymbols(std::string kallsyms);

  /// Empty if unknown, as it always is where the kernel hides its addresses.
  std::string_view find(uint64_t address) const;

 private:
  struct Entry {
    uint64_t address = 0;
    uint32_t name = 0;  ///< An offset into text_.
    uint32_t size = 0;  ///< Of the name; 0 for a symbol that is not code.
  };

  std::string text_;
  std::vector<Entry> entries_;
};

}  // namespace prof
