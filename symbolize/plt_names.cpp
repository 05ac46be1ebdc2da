#include "symbolize/plt_names.h"

#include <elf.h>

#include "core/unwind/rules/function_finder.h"

namespace prof {

std::string_view target_of_slot(const ElfFile& file, const SymbolTable& symbols, uint64_t slot) {
  const auto& sections = file.sections();
  for (const ElfFile::Section& section : sections) {
    if (section.type != SHT_RELA) continue;
    for (ByteReader reader(section.bytes); reader.remaining() > 0;) {
      const auto relocation = reader.read<Elf64_Rela>();
      if (relocation.r_offset != slot) continue;
      const uint64_t index = ELF64_R_SYM(relocation.r_info);
      if (index == 0) {  // An indirect function, known by its resolver.
        const std::optional<Symbol> resolver = symbols.find({static_cast<uint64_t>(relocation.r_addend)});
        return resolver ? resolver->name : std::string_view{};
      }
      if (section.link >= sections.size() || sections[section.link].link >= sections.size()) return {};
      const ElfFile::Section& table = sections[section.link];
      return text_at(sections[table.link].bytes,
                     ByteReader(table.bytes, index * sizeof(Elf64_Sym)).read<Elf64_Sym>().st_name);
    }
  }
  return {};
}

std::optional<std::string> plt_name(const ElfFile& file, const SymbolTable& symbols, ElfAddress address) {
  if (plt_section_at(file, address) == nullptr || architecture_for(file.machine()) == nullptr) return std::nullopt;
  const std::optional<ElfAddress> slot = plt_slot_at(file, address);
  const std::string_view target = slot ? target_of_slot(file, symbols, slot->value) : std::string_view{};
  return target.empty() ? "[plt]" : std::string(target) + "@plt";
}

}  // namespace prof
