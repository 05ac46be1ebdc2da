#include "jit/files/unwind_records.h"

#include <libelf.h>

#include "core/unwind/rules/cfi_faults.h"

namespace prof {
namespace {

using namespace std::string_view_literals;

/// The least ELF file that libdw will take CFI from: a header, the section names, and .eh_frame at `address`.
std::string image_of(std::string_view eh_frame, uint64_t address, uint16_t machine) {
  constexpr std::string_view kNames = "\0.eh_frame\0.shstrtab\0\0\0\0"sv;
  struct Headers {
    Elf64_Ehdr file;
    std::array<Elf64_Shdr, 3> sections;
  };
  const Headers headers{
      {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
       .e_type = ET_DYN,
       .e_machine = machine,
       .e_version = EV_CURRENT,
       .e_shoff = sizeof(Elf64_Ehdr),
       .e_ehsize = sizeof(Elf64_Ehdr),
       .e_shentsize = sizeof(Elf64_Shdr),
       .e_shnum = 3,
       .e_shstrndx = 1},
      {{{},
        {.sh_name = 11, .sh_type = SHT_STRTAB, .sh_offset = sizeof(Headers), .sh_size = kNames.size()},
        {.sh_name = 1,
         .sh_type = SHT_PROGBITS,
         .sh_flags = SHF_ALLOC,
         .sh_addr = address,
         .sh_offset = sizeof(Headers) + kNames.size(),
         .sh_size = eh_frame.size()}}}};
  return std::string(reinterpret_cast<const char*>(&headers), sizeof headers).append(kNames).append(eh_frame);
}

// On arm64, V8 puts the CFA at the frame record and not above it, and says nothing of the arguments that it pops.
Rule as_frame_record(const Architecture& architecture, Rule stated) {
  if (!architecture.has_link_register() || stated.cfa_register != architecture.frame_pointer ||
      stated.cfa_offset != 0 || !saves_outside_frame(architecture, stated)) {
    return stated;
  }
  Rule rule = frame_record_rule(architecture);
  rule.origin = Rule::Origin::kTable;
  return rule;
}

}  // namespace

void UnwindRecords::add(ProcessRange code, Nanoseconds since, std::string_view eh_frame) {
  if (!eh_frame.empty() || !records_.empty()) records_[{code.start, since}] = {code.size(), std::string(eh_frame)};
}

void UnwindRecords::move(ProcessAddress from, ProcessRange to, Nanoseconds since) {
  const auto after = records_.upper_bound({from, since});
  const bool is_known = after != records_.begin() && std::prev(after)->first.first == from;
  add(to, since, is_known ? std::string(std::prev(after)->second.eh_frame) : "");
}

void UnwindRecords::keep_only(const CodeMap& map) {
  auto all = std::exchange(records_, {});
  for (const Code& code : map.all()) {
    if (code.source == Code::Source::kDump) records_.insert(all.extract({code.range.start, code.since}));
  }
}

const Rule* UnwindRecords::rule_at(ProcessAddress address, Nanoseconds time, RuleSet& rules) {
  // The latest by then of the nearest few that cover the address; failing that, the earliest.
  constexpr int kLookBack = 16;
  auto best = records_.end();
  auto record = records_.upper_bound({address, INT64_MAX});
  for (int step = 0; step < kLookBack && record != records_.begin(); ++step) {
    --record;
    if (address - record->first.first >= record->second.size) continue;
    const Nanoseconds since = record->first.second;
    const Nanoseconds rival = best == records_.end() ? INT64_MAX : best->first.second;
    if (since <= time ? rival > time || since > rival : since < rival) best = record;
  }
  if (best == records_.end() || best->second.eh_frame.empty()) return nullptr;

  const ProcessAddress start = best->first.first;
  const auto [known, is_new] = best->second.rules.try_emplace(address - start);
  if (is_new) {
    elf_version(EV_CURRENT);
    std::string image = image_of(best->second.eh_frame, start.value + (best->second.size + 7) / 8 * 8,
                                 rules.architecture().elf_machine);
    std::optional<CfiRow> row =
        EhFrame(ElfHandle(elf_memory(image.data(), image.size())), false).row_at(rules.architecture(), {address.value});
    if (row) known->second = rules.intern(as_frame_record(rules.architecture(), std::move(row->rule)));
  }
  return known->second;
}

}  // namespace prof
