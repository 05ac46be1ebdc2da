#include "core/binary/finding/elf_layout.h"

#include <elf.h>
#include <unistd.h>

#include "core/base/mapped_region.h"

namespace prof {
namespace {

constexpr uint64_t kSmallestPage = 4096;
constexpr uint64_t kLargestImage = 512 << 20;

struct Headers {
  Elf64_Ehdr file{};
  std::vector<Elf64_Phdr> segments;  ///< None if the bytes are not those of an ELF file.
};

Headers headers_of(Bytes bytes) {
  if (!as_text(bytes).starts_with(ELFMAG)) return {};
  Headers headers{ByteReader(bytes).read<Elf64_Ehdr>()};
  if (headers.file.e_ident[EI_CLASS] != ELFCLASS64 || headers.file.e_phentsize != sizeof(Elf64_Phdr)) return {};
  ByteReader reader(bytes, headers.file.e_phoff);
  while (reader.ok() && headers.segments.size() < headers.file.e_phnum)
    headers.segments.push_back(reader.read<Elf64_Phdr>());
  return reader.ok() ? headers : Headers{};
}

uint64_t end_of(uint64_t offset, uint64_t size) { return offset + std::min(size, UINT64_MAX - offset); }

uint64_t end_of_segments(const Headers& headers) {
  uint64_t end = 0;
  for (const Elf64_Phdr& segment : headers.segments) end = std::max(end, end_of(segment.p_offset, segment.p_filesz));
  return end;
}

/// glibc's loader adds the load bias to the addresses in the dynamic table.
void undo_relocation(std::span<uint8_t> table, uint64_t bias) {
  for (; table.size() >= sizeof(Elf64_Dyn); table = table.subspan(sizeof(Elf64_Dyn))) {
    auto entry = ByteReader(table).read<Elf64_Dyn>();
    const bool is_address = entry.d_tag == DT_SYMTAB || entry.d_tag == DT_STRTAB || entry.d_tag == DT_HASH ||
                            entry.d_tag == DT_GNU_HASH || entry.d_tag == DT_VERSYM;
    if (is_address && entry.d_un.d_ptr >= bias) entry.d_un.d_ptr -= bias;
    std::memcpy(table.data(), &entry, sizeof entry);
  }
}

}  // namespace

Bytes elf_file_at(Bytes container, uint64_t offset) {
  const Bytes rest = slice(container, offset);
  const Headers headers = headers_of(rest);
  if (headers.segments.empty()) return {};
  uint64_t end = end_of_segments(headers);
  ByteReader sections(rest, headers.file.e_shoff);
  for (size_t index = 0; index < headers.file.e_shnum && sections.ok(); ++index) {
    const auto section = sections.read<Elf64_Shdr>();
    end = std::max<uint64_t>(end, sections.offset());
    if (section.sh_type != SHT_NOBITS) end = std::max(end, end_of(section.sh_offset, section.sh_size));
  }
  return slice(rest, 0, end);
}

// Only a file that starts on a page can be mapped in place, and its code is seldom far from its start.
Bytes elf_file_around(Bytes container, FileOffset offset, uint64_t size) {
  constexpr uint64_t kFarthest = 64 << 20;
  for (uint64_t back = 0; back <= std::min(offset.value, kFarthest); back += kSmallestPage) {
    const Bytes rest = slice(container, offset.value - back);
    for (const Elf64_Phdr& segment : headers_of(rest).segments) {
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 && segment.p_offset < end_of(back, size) &&
          back < end_of(segment.p_offset, segment.p_filesz))
        return elf_file_at(rest, 0);
    }
  }
  return {};
}

Descriptor rebuild_loaded_file(ProcessAddress header, const ProcessReader& read) {
  std::array<uint8_t, kSmallestPage> first_page{};
  if (!read(header, first_page)) return {};
  Headers headers = headers_of(first_page);
  const auto first = std::ranges::find(headers.segments, uint32_t{PT_LOAD}, &Elf64_Phdr::p_type);
  const uint64_t size = end_of_segments(headers);
  if (first == headers.segments.end() || size < sizeof headers.file || size > kLargestImage) return {};
  const uint64_t bias = header.value - (first->p_vaddr - first->p_offset);

  Descriptor file = memory_file({});
  if (!file || ftruncate(file.get(), static_cast<off_t>(size)) != 0) return {};
  const MappedRegion image = MappedRegion::shared(file.get(), size);
  if (!image) return {};
  for (const Elf64_Phdr& segment : headers.segments) {
    // Of the program's own variables, only the dynamic table is wanted.
    const bool is_constant = segment.p_type == PT_LOAD && (segment.p_flags & (PF_W | PF_X)) != PF_W;
    if (!is_constant && segment.p_type != PT_DYNAMIC) continue;
    const std::span<uint8_t> place = image.bytes().subspan(segment.p_offset, segment.p_filesz);
    if (!read({bias + segment.p_vaddr}, place)) return {};
    if (!is_constant) undo_relocation(place, bias);
  }
  headers.file.e_shoff = headers.file.e_shnum = headers.file.e_shstrndx = 0;
  std::memcpy(image.bytes().data(), &headers.file, sizeof headers.file);
  return file;
}

}  // namespace prof
