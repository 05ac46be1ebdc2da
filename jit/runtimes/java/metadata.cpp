#include "jit/runtimes/java/metadata.h"

namespace prof::java {

std::string symbol_text(RemoteMemory& memory, const Layout& layout, uint64_t symbol) {
  if (symbol == 0) return {};
  const auto length = static_cast<uint16_t>(layout.pool.symbol_length.read(memory, symbol));
  const auto bytes = memory.bytes(symbol + layout.pool.symbol_text.offset, length);
  // The JVM's form of UTF-8 has no NUL.
  return bytes && std::ranges::count(*bytes, 0) == 0 ? std::string(as_text(*bytes)) : "";
}

std::string pool_text(RemoteMemory& memory, const Layout& layout, uint64_t pool, uint64_t index) {
  if (index == 0 || index >= layout.pool.length.read(memory, pool)) return {};
  const uint64_t slot = memory.word(pool + layout.pool.size + index * sizeof(uint64_t));
  return symbol_text(memory, layout, slot & ~uint64_t{1});  // Java 8 keeps a flag in the lowest bit.
}

uint8_t CompressedStream::byte() {
  const std::optional<uint8_t> next = ok_ ? memory_.get<uint8_t>(address_++) : std::nullopt;
  ok_ = next.has_value();
  return next.value_or(0);
}

// The digits are in base 64, lowest first, and one below 192 is the last.
uint32_t CompressedStream::number() {
  constexpr uint32_t kFirstHighDigit = 192;
  constexpr uint32_t kLastShift = 24;
  uint32_t sum = 0;
  for (uint32_t shift = 0;; shift += 6) {
    const uint32_t digit = byte();
    ok_ = ok_ && digit >= lowest_byte_;
    sum += (digit - lowest_byte_) << shift;
    if (digit < kFirstHighDigit || shift == kLastShift) return ok_ ? sum : 0;
  }
}

int32_t CompressedStream::signed_number() {
  const uint32_t folded = number();
  return static_cast<int32_t>(folded >> 1 ^ (0 - (folded & 1)));
}

}  // namespace prof::java
