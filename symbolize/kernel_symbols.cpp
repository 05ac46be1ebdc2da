#include "symbolize/kernel_symbols.h"

#include "core/base/text.h"

namespace prof {

KernelSymbols::KernelSymbols(std::string kallsyms) : text_(std::move(kallsyms)) {
  for (std::string_view rest = text_; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    const uint64_t address = parse_integer<uint64_t>(take_until(line, ' '), 16).value_or(0);
    const std::string_view type = take_until(line, ' ');
    const std::string_view name = take_until(line, '\t');
    if (address == 0 || name.empty() || name.starts_with("__pfx_")) continue;
    const bool is_code = (type == "t" || type == "T" || type == "w" || type == "W") && !name.ends_with("_etext");
    entries_.push_back(
        {address, static_cast<uint32_t>(name.data() - text_.data()), is_code ? static_cast<uint32_t>(name.size()) : 0});
  }
  if (!std::ranges::is_sorted(entries_, {}, &Entry::address)) std::ranges::stable_sort(entries_, {}, &Entry::address);
}

std::string_view KernelSymbols::find(uint64_t address) const {
  constexpr uint64_t kLargestFunction = 1 << 20;  // kallsyms gives no sizes.
  const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::address);
  if (after == entries_.begin() || address - std::prev(after)->address > kLargestFunction) return {};
  return std::string_view(text_).substr(std::prev(after)->name, std::prev(after)->size);
}

}  // namespace prof
