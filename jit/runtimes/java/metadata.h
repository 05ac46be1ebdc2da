// The JVM's encodings of text and of small numbers, which several of its tables share.
#pragma once

#include "jit/runtimes/java/layout.h"

namespace prof::java {

/// Empty if it cannot be read.
std::string symbol_text(RemoteMemory& memory, const Layout& layout, uint64_t symbol);
/// The symbol at `index` in a constant pool; empty if there is none.
std::string pool_text(RemoteMemory& memory, const Layout& layout, uint64_t pool, uint64_t index);

/// Reads numbers of one to five bytes. Its failure is sticky, as a ByteReader's.
class CompressedStream {
 public:
  CompressedStream(RemoteMemory& memory, const Layout& layout, uint64_t address)
      : memory_(memory), address_(address), lowest_byte_(layout.version >= kFirstWithoutNuls ? 1 : 0) {}

  bool ok() const { return ok_; }
  uint8_t byte();
  uint32_t number();
  int32_t signed_number();

 private:
  static constexpr int kFirstWithoutNuls = 20;

  RemoteMemory& memory_;
  uint64_t address_;
  uint32_t lowest_byte_;
  bool ok_ = true;
};

}  // namespace prof::java
