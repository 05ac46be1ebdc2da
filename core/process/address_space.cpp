#include "core/process/address_space.h"

#include <algorithm>

#include "core/process/moved_text.h"

namespace prof {
namespace {

// Segments may share a page of the file, so a mapping's first byte can belong to a segment with another bias. The
// executable segment that the mapping overlaps is the one that counts.
const ElfFile::Segment* mapped_segment(const ElfFile& elf, FileOffset offset, uint64_t size) {
  const ElfFile::Segment* best = nullptr;
  uint64_t best_score = 0;
  for (const ElfFile::Segment& segment : elf.segments()) {
    const FileOffset from = std::max(segment.offset, offset);
    const FileOffset to = std::min(segment.offset + segment.range.size(), offset + size);
    const uint64_t score = from < to ? (to - from) | uint64_t{segment.executable} << 63 : 0;
    if (score > best_score) {
      best = &segment;
      best_score = score;
    }
  }
  return best;
}

ProcessAddress end_of(const Mapping& mapping) { return mapping.range.end; }

}  // namespace

Mapping resolve_mapping(const MappedFile& mapped, ModuleTable& modules) {
  Mapping mapping{.range = mapped.range, .module = modules.open(mapped)};
  if (mapped.moved_text) return mapping.elf() == nullptr ? Mapping{} : resolve_moved_text(mapped, *mapping.module);
  if (mapping.module == nullptr) return mapping;
  const FileOffset offset = mapped.offset - mapping.module->start.value;
  mapping.bias = mapped.range.start.value - offset.value;
  if (const ElfFile* elf = mapping.elf()) {
    const ElfFile::Segment* segment = mapped_segment(*elf, offset, mapped.range.size());
    // Data that has been made executable holds generated code.
    if (segment == nullptr || !segment->executable) return {.range = mapped.range};
    mapping.bias += segment->offset.value - segment->range.start.value;
  }
  return mapping;
}

void AddressSpace::add(const Mapping& mapping) {
  if (mapping.range.start >= mapping.range.end) return;
  const auto first = std::ranges::upper_bound(mappings_, mapping.range.start, {}, end_of);
  const auto last = std::find_if(first, mappings_.end(), [&](auto& m) { return m.range.start >= mapping.range.end; });
  std::vector<Mapping> pieces;
  if (first != last && first->range.start < mapping.range.start) {
    pieces.emplace_back(*first).range.end = mapping.range.start;
  }
  pieces.push_back(mapping);
  if (first != last && std::prev(last)->range.end > mapping.range.end) {
    pieces.emplace_back(*std::prev(last)).range.start = mapping.range.end;
  }
  mappings_.insert(mappings_.erase(first, last), pieces.begin(), pieces.end());
}

const Mapping* AddressSpace::find(ProcessAddress address) const {
  const auto found = std::ranges::upper_bound(mappings_, address, {}, end_of);
  return found != mappings_.end() && found->range.start <= address ? &*found : nullptr;
}

}  // namespace prof
