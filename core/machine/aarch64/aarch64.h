// AArch64: its registers, and the decoding of its instructions.
#pragma once

#include "core/machine/architecture.h"

namespace prof::aarch64 {

/// The DWARF numbering, in which x0 to x30 have their own numbers. perf_event and signal frames keep the same order.
enum : Register { kFp = 29, kLr = 30, kSp = 31, kPc = 32 };

constexpr RegisterSet kGeneral = bit(kPc) - 1;
constexpr RegisterSet kPreserved = bit(kLr) - bit(19);
constexpr uint8_t kInstructionSize = 4;

/// One instruction's bits.
struct Word {
  uint32_t bits = 0;

  /// 0, which is no instruction, past the end.
  static Word at(Bytes code, uint64_t offset) { return {ByteReader(code, offset).u32()}; }

  bool is(uint32_t mask, uint32_t value) const { return (bits & mask) == value; }
  bool has(int position) const { return (bits >> position & 1) != 0; }
  uint32_t field(int lowest, int width) const { return bits >> lowest & ((1U << width) - 1); }
  int32_t signed_field(int lowest, int width) const {
    return static_cast<int32_t>(bits << (32 - lowest - width)) >> (32 - width);
  }
  Register reg(int lowest) const { return static_cast<Register>(field(lowest, 5)); }

  /// adr or adrp.
  bool forms_address() const { return is(0x1f000000, 0x10000000); }
  uint64_t formed_address(uint64_t address) const {
    const auto distance = static_cast<uint64_t>(int64_t{signed_field(5, 19)} * 4 + field(29, 2));
    return has(31) ? (address >> 12 << 12) + (distance << 12) : address + distance;
  }
  /// br, with or without authentication.
  bool is_computed_jump() const { return is(0xfeff0000, 0xd61f0000); }
};

const Architecture& architecture();

std::optional<Diversion> divert(const DiversionRequest& request);
/// A linker's stub, from its adrp to its br, is taken for one instruction.
std::optional<Instruction> decode(Bytes code, uint64_t address);
std::optional<uint64_t> call_ending(Bytes code, uint64_t return_address);

}  // namespace prof::aarch64
