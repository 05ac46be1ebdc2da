#include "core/unwind/rules/anonymous_rules.h"

#include "core/unwind/analysis/frame_evidence.h"

namespace prof {

Bytes AnonymousRules::read(ProcessAddress address, Window& window, const MemoryReader& memory, Nanoseconds time) {
  constexpr Nanoseconds kPageLife = 10 * kMillisecond;  // A page serves samples for this long, then is read again.
  size_t filled = 0;
  while (filled < window.size()) {
    const uint64_t offset = (address.value + filled) % kPageSize;
    const ProcessAddress start = address + filled - offset;
    Page& page = pages_[start.value];
    if (!page.read_for || time - *page.read_for > kPageLife) {
      std::array<uint8_t, kPageSize> fresh;
      if (memory && memory(start, fresh) == kPageSize) page.bytes.assign(fresh.begin(), fresh.end());
      page.read_for = time;
    }
    const Bytes part = slice(page.bytes, offset, window.size() - filled);
    if (part.empty()) break;
    std::ranges::copy(part, window.begin() + filled);
    filled += part.size();
  }
  return Bytes(window).first(filled);
}

bool AnonymousRules::may_follow_call(ProcessAddress address, const MemoryReader& memory, Nanoseconds time) {
  Window window{};
  // The page before may not exist, and then the call has to fit in this one.
  for (const uint64_t size : {kLongestCall, std::min(kLongestCall, address.value % kPageSize)}) {
    const Bytes before = slice(read(address - size, window, memory, time), 0, size);
    if (size > 0 && before.size() == size) return architecture_.call_ending(before, address.value).has_value();
  }
  return true;
}

Site AnonymousRules::site(ProcessAddress pc, bool is_return_address, const MemoryReader& memory, Nanoseconds time) {
  Window around{};
  read(pc - std::min(kLongestCall, pc.value % kPageSize), around, memory, time);
  Known& known = sites_[pc.value << 1 | uint64_t{is_return_address}];
  if (known.site.rule != nullptr && known.around == around) return known.site;

  Window window{};
  const auto code = [&](uint64_t address) { return read({address}, window, memory, time); };
  const bool is_explained = !is_return_address || may_follow_call(pc, memory, time);
  std::optional<Rule> rule = rule_from_exit(
      architecture_, code, {.pc = pc.value, .is_return_address = is_return_address, .is_generated = true});
  if (!rule && is_return_address) rule = rule_from_prologue(architecture_, code, pc.value);
  known = {{rule ? rules_.intern(std::move(*rule)) : rules_.frame_pointer(),
            is_explained ? Site::Arrival::kCall : Site::Arrival::kUnknown},
           around};
  return known.site;
}

}  // namespace prof
