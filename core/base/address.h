// The three address spaces that a profiler deals in, as types that cannot be mixed up.
#pragma once

#include <compare>
#include <cstdint>

namespace prof {

template <class Space>
struct Address {
  uint64_t value = 0;

  friend constexpr bool operator==(Address, Address) = default;
  friend constexpr std::strong_ordering operator<=>(Address a, Address b) { return a.value <=> b.value; }
  friend constexpr Address operator+(Address address, uint64_t bytes) { return {address.value + bytes}; }
  friend constexpr Address operator-(Address address, uint64_t bytes) { return {address.value - bytes}; }
  friend constexpr uint64_t operator-(Address a, Address b) { return a.value - b.value; }
};

/// Where something lies in a running process.
using ProcessAddress = Address<struct ProcessSpace>;
/// Where the linker put something: the addresses of symbols, CFI and DWARF.
using ElfAddress = Address<struct ElfSpace>;
/// A position in a file.
using FileOffset = Address<struct FileSpace>;

/// The half-open interval [start, end).
template <class A>
struct Range {
  A start;
  A end;

  constexpr bool contains(A address) const { return start <= address && address < end; }
  constexpr uint64_t size() const { return end - start; }
  friend constexpr bool operator==(const Range&, const Range&) = default;
};

using ProcessRange = Range<ProcessAddress>;
using ElfRange = Range<ElfAddress>;

}  // namespace prof
