// What the BPF program and prof tell each other. Both compile this, so it is C.
//
// For each sample the program writes chunks into the CPU's ring, and the kernel then adds its own record of the sample.
#pragma once

#include "core/process/recipe.h"

enum {
  kFirstChunk = 1,
  kLastChunk = 2,     ///< Without it, some have been lost.
  kStackGoesOn = 4,   ///< In the last: the copy of the stack ended at its limit.
  kCapturedRows = 8,  ///< It has an interpreter's frames, and not a piece of a stack.
};

struct ChunkHeader {
  uint64_t address;
  uint32_t size;  ///< Of the bytes that follow.
  uint32_t flags;
};

/// Where this kernel has the fields that the program reads.
struct TaskLayout {
  uint32_t flags, memory, thread_pointer, signal_stack, signal_stack_size;  ///< In a task.
  uint32_t start_code, start_stack;                                         ///< In its memory.
};

struct CopySettings {
  uint64_t known;  ///< For a stack whose top is known.
  uint64_t blind;  ///< For any other, such as a fiber's.
  struct TaskLayout layout;
};
