#include "core/binary/elf_file.h"

#include <gelf.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "core/base/cache_folder.h"
#include "core/base/text.h"

namespace prof {

void ElfCloser::operator()(Elf* elf) const { elf_end(elf); }

ElfHandle ElfFile::new_handle() const {
  [[maybe_unused]] static const unsigned initialised = elf_version(EV_CURRENT);
  return ElfHandle(elf_begin(file_.get(), ELF_C_READ_MMAP_PRIVATE, nullptr));
}

std::unique_ptr<ElfFile> ElfFile::open(Descriptor file, std::string path) {
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) return nullptr;
  std::unique_ptr<ElfFile> result(new ElfFile);
  result->image_ = MappedRegion::read_only(file.get(), static_cast<size_t>(status.st_size));
  if (!result->image_) return nullptr;
  errno = ENOEXEC;
  result->file_ = std::move(file);
  result->path_ = std::move(path);
  result->is_copy_ = status.st_nlink == 0;
  result->modified_ = from_timespec(status.st_mtim);
  if (!as_text(result->bytes()).starts_with(ELFMAG)) return nullptr;

  const ElfHandle elf = result->new_handle();
  GElf_Ehdr header{};
  if (!elf || gelf_getehdr(elf.get(), &header) == nullptr || header.e_ident[EI_DATA] != ELFDATA2LSB) return nullptr;
  result->machine_ = header.e_machine;
  result->is_64_bit_ = header.e_ident[EI_CLASS] == ELFCLASS64;
  result->entry_ = {header.e_entry};
  result->read_segments(elf.get());
  result->read_sections(elf.get());
  if (header.e_shoff != 0 && result->sections_.empty()) result->damaged_ = true;
  return result;
}

std::unique_ptr<ElfFile> ElfFile::open_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the auxiliary vector holds the address as a number.
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return nullptr;
  const size_t size = header->e_shoff + size_t{header->e_shnum} * header->e_shentsize;
  return open(memory_file({reinterpret_cast<const char*>(header), size}), "[vdso]");
}

void ElfFile::read_segments(Elf* elf) {
  size_t count = 0;
  if (elf_getphdrnum(elf, &count) != 0) return;
  for (size_t index = 0; index < count; ++index) {
    GElf_Phdr header{};
    if (gelf_getphdr(elf, static_cast<int>(index), &header) == nullptr) return;
    const ElfAddress start{header.p_vaddr};
    if (header.p_type == PT_LOAD) {
      segments_.push_back({{start, start + header.p_filesz}, {header.p_offset}, (header.p_flags & PF_X) != 0});
    }
    if (header.p_type == PT_GNU_EH_FRAME) eh_frame_header_ = start;
    if (header.p_type == PT_DYNAMIC) dynamic_table_ = start;
    if (header.p_type == PT_NOTE) find_build_id(slice(bytes(), header.p_offset, header.p_filesz), header.p_align);
  }
}

void ElfFile::read_sections(Elf* elf) {
  size_t count = 0;
  size_t names = 0;
  if (elf_getshdrnum(elf, &count) != 0 || elf_getshdrstrndx(elf, &names) != 0) return;
  GElf_Shdr header{};
  if (gelf_getshdr(elf_getscn(elf, names), &header) == nullptr) return;
  const Bytes name_table = slice(bytes(), header.sh_offset, header.sh_size);
  constexpr size_t kLongestName = 256;
  for (size_t index = 0; index < count && gelf_getshdr(elf_getscn(elf, index), &header) != nullptr; ++index) {
    Section section{.name = std::string(text_at(slice(name_table, header.sh_name, kLongestName), 0)),
                    .type = header.sh_type,
                    .flags = header.sh_flags,
                    .range = {{header.sh_addr}, {header.sh_addr + header.sh_size}},
                    .link = header.sh_link,
                    .entry_size = header.sh_entsize};
    if (header.sh_type != SHT_NOBITS && header.sh_type != SHT_NULL) {
      const Bytes stored = slice(bytes(), header.sh_offset, header.sh_size);
      if (stored.size() == header.sh_size) {
        section.bytes = stored;
      } else {
        damaged_ = true;
      }
    }
    if (header.sh_type == SHT_NOTE) find_build_id(section.bytes, header.sh_addralign);
    sections_.push_back(std::move(section));
  }
}

void ElfFile::find_build_id(Bytes notes, uint64_t alignment) {
  constexpr size_t kLongestBuildId = 64;
  const uint64_t unit = alignment == 8 ? 8 : 4;
  for (ByteReader reader(notes); build_id_.empty() && reader.remaining() > 0;) {
    const auto header = reader.read<Elf64_Nhdr>();
    const Bytes owner = reader.take(header.n_namesz);
    reader.take(-reader.offset() % unit);
    const Bytes content = reader.take(header.n_descsz);
    if (header.n_type == NT_GNU_BUILD_ID && text_at(owner, 0) == "GNU" && content.size() <= kLongestBuildId) {
      build_id_bytes_ = content;
      build_id_ = to_hex(content);
    }
    reader.take(-reader.offset() % unit);
  }
}

bool ElfFile::has_changed() const {
  struct stat status {};
  if (fstat(file_.get(), &status) != 0 || static_cast<size_t>(status.st_size) != bytes().size()) return true;
  // A new time alone, as after `touch`, is no change if the build id vouches for the content.
  return from_timespec(status.st_mtim) != modified_ && (build_id_.empty() || to_hex(build_id_bytes_) != build_id_);
}

std::string ElfFile::stamp() const { return stamp_of(file_.get()); }

const ElfFile::Section* ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

Bytes ElfFile::section_bytes(std::string_view name) const {
  const Section* found = section(name);
  return found == nullptr ? Bytes{} : found->bytes;
}

const ElfFile::Segment* ElfFile::segment_at(ElfAddress address) const {
  const auto found = std::ranges::find_if(segments_, [&](const Segment& s) { return s.range.contains(address); });
  return found == segments_.end() ? nullptr : &*found;
}

Bytes ElfFile::bytes_at(ElfAddress address) const {
  const Segment* segment = segment_at(address);
  if (segment == nullptr) return {};
  return slice(slice(bytes(), segment->offset.value, segment->range.size()), address - segment->range.start);
}

}  // namespace prof
