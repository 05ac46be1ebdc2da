// Where the stub of a diverted function leads.
#pragma once

#include <algorithm>

#include "core/heap/shim/sampler.h"
#include "core/heap/shim/writer.h"

namespace prof::shim {

/// No function that is diverted has more than five arguments, and all of them are integers or pointers.
using Diverted = uint64_t (*)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

template <wire::Signature::Action action>
uint64_t handle(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, const wire::Entry& entry) {
  using wire::Signature;
  const std::array<uint64_t, Signature::kNone + 1> arguments = {a, b, c, d, e, 1};
  const auto call = [&] { return reinterpret_cast<Diverted>(entry.original)(a, b, c, d, e); };
  const uint64_t block = arguments[entry.signature.block];
  const uint64_t size = product(arguments[entry.signature.count], arguments[entry.signature.size]);
  uint64_t result = 0;
  if constexpr (action == Signature::kAllocate) {
    result = allocate(size, call);
  } else if constexpr (action == Signature::kAllocateInto) {
    allocate(size, [&] { return static_cast<int>(result = call()) == 0 ? *reinterpret_cast<uint64_t*>(block) : 0; });
  } else if constexpr (action == Signature::kRelease) {
    release(block);
    result = call();
  } else if constexpr (action == Signature::kResize) {
    result = resize(block, size, call);
  } else if constexpr (action == Signature::kCopyText) {
    const auto* text = reinterpret_cast<const volatile char*>(block);
    uint64_t length = 0;
    while (text != nullptr && (entry.signature.size == Signature::kNone || length < size) && text[length] != '\0')
      ++length;
    result = allocate(length + 1, call);
  } else if constexpr (action == Signature::kReleaseUnseen) {
    if (wire::Ring* ring = open_ring()) ring->has_unseen_releases = 1;
    result = call();
  } else {
    // It reports the size that the block has, which may be up to a third argument's worth more than was asked for.
    result = call();
    if (result >= size) resize(block, std::min(result, size + std::min(c, result)), [&] { return block; });
  }
  return result;
}

}  // namespace prof::shim
