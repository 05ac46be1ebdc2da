// An ELF file that is not a file of its own: one inside another, and one that is left only in a process's memory.
#pragma once

#include <functional>

#include "core/base/byte_reader.h"
#include "core/base/descriptor.h"
#include "core/binary/mapped_file.h"

namespace prof {

/// The 64-bit ELF file that starts at `offset`, as far as its headers reach. Empty if none does.
Bytes elf_file_at(Bytes container, uint64_t offset);

/// The ELF file in `container` whose code is the `size` bytes that were mapped from `offset`; empty if there is none.
Bytes elf_file_around(Bytes container, FileOffset offset, uint64_t size);

/// Fills all of the span from a process, or returns false.
using ProcessReader = std::function<bool(ProcessAddress, std::span<uint8_t>)>;

/// Puts the segments of the file whose first byte is mapped at `header` back at their offsets. That gives its code, its
/// .eh_frame and its exported symbols, but no sections. Not open if there is no such file, or it cannot be read.
Descriptor rebuild_loaded_file(ProcessAddress header, const ProcessReader& read);

}  // namespace prof
