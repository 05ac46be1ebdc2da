#include "core/binary/elf_writer.h"

#include <elf.h>

#include <vector>

namespace prof {

std::string elf_headers_of(const std::map<std::string, SectionPlace>& sections, uint16_t machine, size_t alignment) {
  using std::string_literals::operator""s;
  std::string names = "\0.shstrtab\0"s;
  std::vector<Elf64_Shdr> table{{}, {.sh_name = 1, .sh_type = SHT_STRTAB, .sh_addralign = 1}};
  for (const auto& [name, place] : sections) {
    table.push_back({.sh_name = static_cast<uint32_t>(names.size()),
                     .sh_type = SHT_PROGBITS,
                     .sh_offset = place.offset,
                     .sh_size = place.size,
                     .sh_addralign = 1});
    (names += name) += '\0';
  }
  table[1].sh_offset = sizeof(Elf64_Ehdr) + table.size() * sizeof(Elf64_Shdr);
  table[1].sh_size = names.size();
  const size_t used = table[1].sh_offset + names.size();
  const size_t size = used + -used % alignment;
  for (size_t index = 2; index < table.size(); ++index) table[index].sh_offset += size;

  const Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                          .e_type = ET_DYN,
                          .e_machine = machine,
                          .e_version = EV_CURRENT,
                          .e_shoff = sizeof(Elf64_Ehdr),
                          .e_ehsize = sizeof(Elf64_Ehdr),
                          .e_shentsize = sizeof(Elf64_Shdr),
                          .e_shnum = static_cast<uint16_t>(table.size()),
                          .e_shstrndx = 1};
  std::string headers(reinterpret_cast<const char*>(&header), sizeof header);
  headers.append(reinterpret_cast<const char*>(table.data()), table.size() * sizeof(Elf64_Shdr)).append(names);
  headers.resize(size);
  return headers;
}

std::string elf_file_of(const SectionContents& sections, uint16_t machine) {
  constexpr size_t kAlignment = 8;
  std::map<std::string, SectionPlace> places;
  std::string body;
  for (const auto& [name, content] : sections) {
    if (!content.empty()) places[name] = {body.size(), content.size()};
    body.append(content).append(-content.size() % kAlignment, '\0');
  }
  return elf_headers_of(places, machine, kAlignment) + body;
}

}  // namespace prof
