// What a stack walk takes and what it gives.
#pragma once

#include <vector>

#include "core/base/clock.h"
#include "core/base/walk_end.h"
#include "core/process/address_space.h"
#include "core/unwind/jit_unwind_info.h"
#include "core/unwind/rules/anonymous_rules.h"

namespace prof {

class RuntimeFrames;

/// The process that a sample came from, as it was then.
struct WalkTarget {
  const AddressSpace& space;
  uint32_t image = 0;
  Nanoseconds time = 0;
  MemoryReader memory;  ///< Of the live process; may be empty.
  JitUnwindInfo* jit = nullptr;
  /// The sample's pc, and the return addresses that the kernel found along the frame pointer. May be empty.
  Bytes chain;
  RuntimeFrames* runtime = nullptr;  ///< Null unless its runtime is being read.

  FrameConventions conventions() const { return jit == nullptr ? FrameConventions{} : jit->conventions_of(image); }
};

struct Frame {
  ProcessAddress pc;
  uint64_t sp = 0;
  const Mapping* mapping = nullptr;  ///< Null only for a leaf outside all known mappings.
  const Rule* rule = nullptr;        ///< The way to its caller.
  bool is_return_address = false;
  bool is_interpreted = false;  ///< Its pc is an interpreter's, and does not tell its function.
  uint32_t managed = 0;         ///< What its runtime calls it, by an id in ManagedFrames; 0 for nothing.
  uint64_t fp = 0;              ///< The frame pointer register, which may be a caller's or hold anything; 0 if unknown.

  /// Whether its code is in no file.
  bool is_generated() const { return mapping == nullptr || mapping->module == nullptr; }
  /// Within the instruction that the frame is executing.
  ProcessAddress address() const { return is_return_address ? pc - 1 : pc; }
  ElfAddress elf_pc() const { return mapping->to_elf(pc); }
};

struct Walk {
  /// Twice what a full 64 KiB snapshot can hold.
  static constexpr size_t kDepthLimit = 16384;

  std::vector<Frame> frames;  ///< Leaf first.
  WalkEnd end = WalkEnd::kWhole;
  Stitch stitch = Stitch::kNone;
  uint32_t seam = 0;  ///< If stitched, how many frames came from the sample itself.

  /// Whether it would have gone on if it had had more of the stack.
  bool lacks_memory() const {
    return end == WalkEnd::kSnapshotEnded || end == WalkEnd::kStackUnreadable || end == WalkEnd::kOtherStack;
  }
};

}  // namespace prof
