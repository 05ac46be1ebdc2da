#include "core/process/moved_text.h"

#include "core/process/procfs.h"

namespace prof {
namespace {

/// Whether the process's memory in `range` holds the code of the file in `mapping`. Empty if it cannot be read.
std::optional<bool> holds_file_text(int32_t pid, const Mapping& mapping, ProcessRange range) {
  constexpr uint64_t kProbes = 16;
  for (uint64_t step = 0; step < kProbes; ++step) {
    const ProcessAddress probe = range.start + range.size() / kProbes * ((step + kProbes / 2) % kProbes);
    std::array<uint8_t, 256> live{};
    const Bytes expected =
        slice(mapping.elf()->bytes_at(mapping.to_elf(probe)), 0, std::min<uint64_t>(live.size(), range.end - probe));
    if (std::ranges::all_of(expected, [](uint8_t byte) { return byte == 0; })) continue;
    if (read_process_memory(pid, probe, live) < expected.size()) return std::nullopt;
    return std::equal(expected.begin(), expected.end(), live.begin());
  }
  return false;
}

/// What is left to go by if the memory cannot be read: a library may have been unloaded, but a program cannot.
bool is_program(const Mapping& mapping) { return mapping.elf()->section(".interp") != nullptr || mapping.bias == 0; }

}  // namespace

bool is_still_text_of(const Mapping& old, ProcessRange range, int32_t pid) {
  if (old.elf() == nullptr) return false;
  const std::optional<bool> holds =
      pid == 0 ? std::nullopt : holds_file_text(pid, old, {range.start, std::min(range.end, old.range.end)});
  return holds.value_or(range.end <= old.range.end && is_program(old));
}

// The neighbour may be any of the file's segments, or what is left of one.
Mapping resolve_moved_text(const MappedFile& neighbour, const Module& module) {
  const ProcessRange moved = *neighbour.moved_text;
  for (const ElfFile::Segment& own : module.elf->segments()) {
    if (own.offset >= neighbour.offset + neighbour.range.size() || neighbour.offset >= own.offset + own.range.size())
      continue;
    const uint64_t bias =
        neighbour.range.start.value - neighbour.offset.value + own.offset.value - own.range.start.value;
    const Mapping mapping{moved, &module, bias};
    for (const ElfFile::Segment& code : module.elf->segments()) {
      const ProcessRange text{std::max(moved.start, mapping.to_process(code.range.start)),
                              std::min(moved.end, mapping.to_process(code.range.end))};
      if (code.executable && text.start < text.end && is_still_text_of(mapping, text, neighbour.pid)) return mapping;
    }
  }
  return {};
}

}  // namespace prof
