#include "jit/runtimes/java/counters.h"

namespace prof::java {

void Counters::find() {
  constexpr size_t kSmallestArea = 32 << 10;
  constexpr size_t kHeaderSize =
      20;  // It comes before the name, and ends with the distance from its start to the value.
  const uint64_t start = area_.read(memory_);
  const std::vector<uint8_t> area = memory_.bytes(start, kSmallestArea).value_or(std::vector<uint8_t>{});
  for (const std::string& name : std::exchange(names_, {})) {
    const size_t found = as_text(area).find(name + '\0', kHeaderSize);
    if (found == std::string_view::npos) continue;
    const uint64_t address = start + found - kHeaderSize + ByteReader(area, found - sizeof(uint32_t)).u32();
    values_.emplace_back(address, memory_.word(address));
  }
}

bool Counters::notice_change() {
  if (!names_.empty()) find();
  bool has_changed = false;
  for (const auto& [address, value] : values_) memory_.forget(address, sizeof value);
  for (auto& [address, value] : values_) {
    const uint64_t latest = memory_.get<uint64_t>(address).value_or(value);
    has_changed |= std::exchange(value, latest) != latest;
  }
  if (has_changed) change_seen_ = now();
  return has_changed;
}

}  // namespace prof::java
