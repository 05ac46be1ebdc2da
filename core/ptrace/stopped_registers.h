// What the tracer needs to know of the CPU that it runs on.
#pragma once

#include "core/process/thread_capture.h"

namespace prof {

/// The part of libunwind that walks this CPU's stacks.
extern const char* const kUnwindLibrary;

/// Fills in the registers of a thread in a ptrace stop, and returns its stack pointer.
std::optional<uint64_t> read_stopped_registers(int32_t tid, ThreadCapture& capture);

}  // namespace prof
