#include "core/binary/finding/file_comparison.h"

namespace prof {
namespace {

bool has_same_ends(Bytes one, Bytes other) {
  const size_t size = std::min<size_t>(one.size(), 2 << 20);
  return one.size() == other.size() && as_text(one.first(size)) == as_text(other.first(size)) &&
         as_text(one.last(size)) == as_text(other.last(size));
}

}  // namespace

bool has_same_code(const ElfFile& one, const ElfFile& other) {
  const auto code_of = [](const ElfFile& file, const ElfFile::Segment& segment) {
    // The file's own header may be in the segment, and stripping changes that.
    constexpr uint64_t kHeaderSize = 64;
    return as_text(slice(file.bytes_at(segment.range.start), segment.offset.value == 0 ? kHeaderSize : 0));
  };
  return std::ranges::equal(one.segments(), other.segments(), [&](const auto& ours, const auto& theirs) {
    return ours.range == theirs.range && (!ours.executable || code_of(one, ours) == code_of(other, theirs));
  });
}

bool is_same_content(const ElfFile& one, const ElfFile& other) { return has_same_ends(one.bytes(), other.bytes()); }

bool may_describe(const ElfFile& debug_file, const ElfFile& binary) {
  const ElfFile::Section* described = debug_file.section(".text");
  const ElfFile::Section* text = binary.section(".text");
  if (described == nullptr || text == nullptr) return true;
  return described->range == text->range &&
         (described->bytes.empty() || text->bytes.empty() || has_same_ends(described->bytes, text->bytes));
}

}  // namespace prof
