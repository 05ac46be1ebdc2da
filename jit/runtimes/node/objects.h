// Checked reads of the objects in V8's heap.
#pragma once

#include "jit/reading/remote_memory.h"
#include "jit/runtimes/node/layout.h"

namespace prof::node {

/// A word of the heap or of a frame: a small integer in its upper half, or an object's address plus 1.
using Tagged = uint64_t;

constexpr uint64_t kWord = 8;
constexpr uint64_t kObjectTag = 1;
constexpr uint64_t kArrayContent = 16;
constexpr uint64_t kHeapPageSize = 256 << 10;

constexpr bool is_object(Tagged value) {
  constexpr int kAddressBits = 48;
  return value % kWord == kObjectTag && value >> kAddressBits == 0;
}
constexpr std::optional<int32_t> small_integer(Tagged value) {
  return static_cast<uint32_t>(value) == 0 ? std::optional(static_cast<int32_t>(value >> 32)) : std::nullopt;
}

/// Any value may be given for an object. What cannot be read is 0 or empty.
class Objects {
 public:
  /// Takes a run of a string's characters, of one byte each or two.
  using TakeCharacters = std::function<void(Bytes characters, size_t width)>;

  Objects(RemoteMemory& memory, const Layout& layout) : memory_(memory), layout_(layout) {}

  RemoteMemory& memory() const { return memory_; }
  const Layout& layout() const { return layout_; }

  template <class T = Tagged>
  T field(Tagged object, uint64_t offset) const {
    return is_object(object) ? memory_.get<T>(object - kObjectTag + offset).value_or(0) : 0;
  }
  /// Empty also for the old copy of an object that has been moved.
  std::optional<uint32_t> type_of(Tagged object) const;
  std::optional<uint32_t> type_in_map(Tagged map) const;
  bool is(Tagged object, uint32_t type) const { return type_of(object) == type; }
  bool is_map(Tagged object) const;
  bool is_string(Tagged object) const;

  /// Of an array of any kind.
  uint32_t length_of(Tagged array) const;
  /// A weak reference is given as a strong one.
  Tagged element(Tagged array, uint64_t index) const;
  /// The content of an array of bytes.
  std::vector<uint8_t> bytes_of(Tagged array) const;

  /// Gives up to `longest` characters, in order. False if they cannot all be read.
  bool read_string(Tagged string, uint32_t longest, const TakeCharacters& take) const;
  /// In UTF-8, and cut if it is very long. An object that is no string has the empty text.
  std::optional<std::string> text_of(Tagged value) const;

 private:
  RemoteMemory& memory_;
  Layout layout_;
};

}  // namespace prof::node
