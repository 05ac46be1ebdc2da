// Finds a Go program's table, and the runtime's description of the module, which says where its offsets count from.
#include <elf.h>

#include <map>

#include "core/binary/elf_file.h"
#include "core/binary/go_table.h"

namespace prof {
namespace {

using namespace std::string_view_literals;

/// Pointers as they will be once the file is loaded at address 0.
class Pointers {
 public:
  explicit Pointers(const ElfFile& file) : file_(file) {}

  uint64_t at(ElfAddress address) const {
    // The loader ignores what is stored under a relocation, and on arm64 that need not be the right value.
    const auto found = relocation([&](const Elf64_Rela& entry) { return entry.r_offset == address.value; });
    return found ? static_cast<uint64_t>(found->r_addend) : ByteReader(file_.bytes_at(address)).u64();
  }

  /// A place that points to `first`, and is followed by one that points to `second`.
  std::optional<ElfAddress> find_pair(uint64_t first, uint64_t second) const {
    for (const std::string_view name : {".go.module", ".noptrdata", ".data"}) {
      const ElfFile::Section* section = file_.section(name);
      for (ByteReader reader(section == nullptr ? Bytes{} : section->bytes); reader.remaining() > 0;) {
        const ElfAddress place = section->range.start + reader.offset();
        if (reader.u64() == first && at(place + 8) == second) return place;
      }
    }
    const auto found =
        relocation([&](const Elf64_Rela& entry) { return static_cast<uint64_t>(entry.r_addend) == first; });
    return found && at({found->r_offset + 8}) == second ? std::optional(ElfAddress{found->r_offset}) : std::nullopt;
  }

 private:
  template <class Matches>
  std::optional<Elf64_Rela> relocation(Matches matches) const {
    for (const ElfFile::Section& section : file_.sections()) {
      for (ByteReader reader(section.type == SHT_RELA ? section.bytes : Bytes{}); reader.remaining() > 0;) {
        if (const auto entry = reader.read<Elf64_Rela>(); matches(entry)) return entry;
      }
    }
    return std::nullopt;
  }

  const ElfFile& file_;
};

std::optional<ElfAddress> locate_table(const ElfFile& file) {
  for (const std::string_view name : {".gopclntab", ".data.rel.ro.gopclntab"}) {
    if (const ElfFile::Section* section = file.section(name)) return section->range.start;
  }
  // An external linker folds it into its neighbours.
  const ElfFile::Section* section = file.section(".go.buildinfo") == nullptr ? nullptr : file.section(".data.rel.ro");
  const std::string_view bytes = section == nullptr ? "" : as_text(section->bytes);
  constexpr std::string_view kAfterVersion = "\xff\xff\xff\0\0"sv;
  for (size_t at = bytes.find(kAfterVersion, 1); at != std::string_view::npos; at = bytes.find(kAfterVersion, at + 1)) {
    if (GoTable::parse(section->bytes.subspan(at - 1), {}, {})) return section->range.start + (at - 1);
  }
  return std::nullopt;
}

}  // namespace

std::optional<GoTable> GoTable::find_in(const ElfFile& file) {
  // Word numbers in runtime.moduledata.
  constexpr uint64_t kText = 22;
  constexpr uint64_t kFunctionDataBefore120 = 38;
  constexpr uint64_t kFunctionData = 40;
  const std::optional<ElfAddress> start = locate_table(file);
  const Bytes table = start ? file.bytes_at(*start) : Bytes{};
  const std::optional<GoTable> header = parse(table, {}, {});
  if (!header) return std::nullopt;
  const Pointers pointers(file);
  const auto module =
      pointers.find_pair(start->value, start->value + static_cast<uint64_t>(header->names_.data() - table.data()));
  if (!module) return std::nullopt;
  const auto word = [&](uint64_t number) { return ElfAddress{pointers.at(*module + 8 * number)}; };

  ElfAddress function_data = word(header->is_before_1_20_ ? kFunctionDataBefore120 : kFunctionData);
  if (const ElfFile::Section* own = file.section(".go.module") == nullptr ? nullptr : file.section(".gopclntab")) {
    // From Go 1.26 the data lies within the table's section, so a changed layout shows and is not misread.
    if (!own->range.contains(function_data)) function_data = {UINT64_MAX};
  }
  return parse(table, word(kText), file.bytes_at(function_data));
}

}  // namespace prof
