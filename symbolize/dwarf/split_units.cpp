#include "symbolize/dwarf/split_units.h"

#include <dwarf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/text.h"

namespace prof {
namespace {

template <class... T>
std::string packed(T... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  return bytes;
}

/// Number 1 is a skeleton of DWARF 5, and number 2 one of GNU's extension to DWARF 4.
std::string abbreviations() {
  std::string table;
  const auto put = [&](std::initializer_list<unsigned> numbers) {
    for (const unsigned number : numbers) {  // In LEB128.
      table += static_cast<char>(number < 0x80 ? number : number | 0x80);
      if (number >= 0x80) table += static_cast<char>(number >> 7);
    }
  };
  put({1, DW_TAG_skeleton_unit, DW_CHILDREN_no, DW_AT_low_pc, DW_FORM_addr, DW_AT_addr_base, DW_FORM_sec_offset,
       DW_AT_dwo_name, DW_FORM_string, 0, 0});
  put({2, DW_TAG_compile_unit, DW_CHILDREN_no, DW_AT_low_pc, DW_FORM_addr, DW_AT_GNU_addr_base, DW_FORM_sec_offset,
       DW_AT_GNU_ranges_base, DW_FORM_sec_offset, DW_AT_GNU_dwo_id, DW_FORM_data8, DW_AT_GNU_dwo_name, DW_FORM_string,
       0, 0, 0});
  return table;
}

uint32_t offset_in(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  // dwarf_formudata() would check the offset against a section that the unit may not have.
  return dwarf_attr(&die, name, &attribute) != nullptr && dwarf_whatform(&attribute) == DW_FORM_sec_offset
             ? ByteReader({attribute.valp, sizeof(uint32_t)}).u32()
             : 0;
}

/// The header and the entry of a unit that says what `root` says of where its addresses and ranges are.
std::pair<std::string, std::string> stand_in_for(Dwarf_Die root, Dwarf_Half version, uint64_t id,
                                                 const std::string& path) {
  constexpr uint8_t kAddressSize = 8;
  Dwarf_Addr base = 0;
  dwarf_lowpc(&root, &base);
  std::string entry = version >= 5 ? packed(uint8_t{1}, base, offset_in(root, DW_AT_addr_base))
                                   : packed(uint8_t{2}, base, offset_in(root, DW_AT_GNU_addr_base),
                                            offset_in(root, DW_AT_GNU_ranges_base), id);
  (entry += path) += '\0';
  const std::string header = version >= 5 ? packed(version, uint8_t{DW_UT_skeleton}, kAddressSize, uint32_t{0}, id)
                                          : packed(version, uint32_t{0}, kAddressSize);
  return {packed(static_cast<uint32_t>(header.size() + entry.size())) + header, entry};
}

}  // namespace

std::string split_name_of(Dwarf_Die root) {
  Dwarf_Attribute attribute;
  const char* name = dwarf_formstring(dwarf_attr(&root, DW_AT_dwo_name, &attribute));
  if (name == nullptr) name = dwarf_formstring(dwarf_attr(&root, DW_AT_GNU_dwo_name, &attribute));
  return name != nullptr ? name : "a .dwo file";
}

SplitUnits::SplitUnits(std::unique_ptr<ElfFile> package, const ElfFile& binary, UnitTable& units)
    : package_(std::move(package)), folder_(directory_name(binary.path())) {
  const auto part = [&](std::string_view name) {
    return package_ ? DwarfFile::read_part(*package_, name, unpacked_) : Bytes{};
  };
  sections_ = {part("cu_index"),    part("info"),     part("abbrev"), part("line"),
               part("str_offsets"), part("rnglists"), part("str")};

  std::vector<MappedRegion> unpacked;
  SectionContents stand_ins{{".debug_abbrev", abbreviations()},
                            {".debug_addr", std::string(as_text(DwarfFile::read_part(binary, "addr", unpacked)))},
                            {".debug_ranges", std::string(as_text(DwarfFile::read_part(binary, "ranges", unpacked)))}};
  std::string& info = stand_ins[".debug_info"];
  const std::string path = fmt::format("/proc/self/fd/{}", current_unit_.get());
  units.for_each_root([&](Dwarf_Die root) {
    Dwarf_Half version = 0;
    uint8_t type = 0;
    uint64_t id = 0;
    if (dwarf_cu_info(root.cu, &version, &type, nullptr, nullptr, &id, nullptr, nullptr) != 0 || type != DW_UT_skeleton)
      return;
    const auto [header, entry] = stand_in_for(root, version, id, path);
    stand_ins_[id] = (info += header).size();
    info += entry;
  });
  stand_in_file_ = ElfFile::open(memory_file(elf_file_of(stand_ins, binary.machine())), binary.path());
  if (stand_in_file_) stand_in_dwarf_ = DwarfFile::open(*stand_in_file_, DwarfFile::Purpose::kSource);
}

Descriptor SplitUnits::file_of(Dwarf_CU* skeleton, uint64_t id) const {
  if (const SectionContents unit = extract_unit(sections_, id); !unit.empty())
    return memory_file(elf_file_of(unit, package_->machine()));
  Dwarf_Die root;
  Dwarf_Attribute attribute;
  if (dwarf_cu_info(skeleton, nullptr, nullptr, &root, nullptr, nullptr, nullptr, nullptr) != 0) return {};
  const char* built_in = dwarf_formstring(dwarf_attr(&root, DW_AT_comp_dir, &attribute));
  for (const char* between : {built_in == nullptr || built_in[0] == '/' ? "" : built_in, ""}) {
    if (Descriptor file = open_regular_file(std::filesystem::path(folder_) / between / split_name_of(root)))
      return file;
  }
  return {};
}

Dwarf_CU* SplitUnits::link(Dwarf_CU* skeleton) {
  uint64_t id = 0;
  dwarf_cu_info(skeleton, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  const Descriptor file = file_of(skeleton, id);
  if (!file || !stand_in_dwarf_ || !stand_ins_.contains(id)) return nullptr;
  Dwarf_Die root;
  Dwarf_Die split{};
  const bool is_linked = dup3(file.get(), current_unit_.get(), O_CLOEXEC) >= 0 &&
                         dwarf_offdie(stand_in_dwarf_->get(), stand_ins_[id], &root) != nullptr &&
                         dwarf_cu_info(root.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr) == 0 &&
                         split.addr != nullptr;
  return is_linked ? root.cu : nullptr;
}

}  // namespace prof
