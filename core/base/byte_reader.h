// Bounded reads from bytes that came from outside.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace prof {

using Bytes = std::span<const uint8_t>;

inline Bytes as_bytes(std::string_view text) { return {reinterpret_cast<const uint8_t*>(text.data()), text.size()}; }
inline std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
template <class T>
  requires std::is_trivially_copyable_v<T>
Bytes bytes_of(const T& value) {
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

/// The part of [offset, offset + size) that lies within `bytes`.
inline Bytes slice(Bytes bytes, uint64_t offset, uint64_t size = UINT64_MAX) {
  if (offset >= bytes.size()) return {};
  return bytes.subspan(offset, std::min<uint64_t>(size, bytes.size() - offset));
}

/// The text at `offset`, up to a NUL or the end.
inline std::string_view text_at(Bytes bytes, uint64_t offset) {
  const std::string_view rest = as_text(slice(bytes, offset));
  return rest.substr(0, rest.find('\0'));
}

/// The offset of the first `wanted` in `bytes` from `start` on; the size of `bytes` if there is none.
inline size_t find_bytes(Bytes bytes, Bytes wanted, size_t start = 0) {
  const Bytes rest = slice(bytes, start);
  const void* found = rest.empty() ? nullptr : memmem(rest.data(), rest.size(), wanted.data(), wanted.size());
  return found == nullptr ? bytes.size() : static_cast<size_t>(static_cast<const uint8_t*>(found) - bytes.data());
}
inline bool contains(Bytes bytes, std::string_view text) { return find_bytes(bytes, as_bytes(text)) < bytes.size(); }

/// A cursor whose failure is sticky: a read past the end gives zeros and clears ok(), so that a parser can read a
/// whole record and check once.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes, uint64_t offset = 0) : bytes_(bytes) { take(offset); }

  bool ok() const { return ok_; }
  size_t offset() const { return offset_; }
  size_t remaining() const { return bytes_.size() - offset_; }

  Bytes take(uint64_t size) {
    if (size > remaining()) {
      ok_ = false;
      offset_ = bytes_.size();
      return {};
    }
    offset_ += size;
    return bytes_.subspan(offset_ - size, size);
  }

  template <class T>
    requires std::is_trivially_copyable_v<T>
  T read() {
    T value{};
    if (const Bytes raw = take(sizeof value); !raw.empty()) std::memcpy(&value, raw.data(), sizeof value);
    return value;
  }
  uint8_t u8() { return read<uint8_t>(); }
  uint16_t u16() { return read<uint16_t>(); }
  uint32_t u32() { return read<uint32_t>(); }
  uint64_t u64() { return read<uint64_t>(); }

  uint64_t uleb128() { return leb128(false); }
  int64_t sleb128() { return static_cast<int64_t>(leb128(true)); }

  /// Text up to a NUL, which must be there and is consumed.
  std::string_view c_string() {
    const std::string_view text = text_at(bytes_, offset_);
    take(text.size() + 1);
    return text;
  }

 private:
  uint64_t leb128(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = u8();
      value |= uint64_t{byte & 0x7fU} << shift;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && (byte & 0x40) != 0 && shift + 7 < 64) value |= UINT64_MAX << (shift + 7);
      return value;
    }
    ok_ = false;
    return 0;
  }

  Bytes bytes_;
  size_t offset_ = 0;
  bool ok_ = true;
};

}  // namespace prof
