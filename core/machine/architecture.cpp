#include "core/machine/architecture.h"

#include <link.h>

#include "core/base/error.h"
#include "core/machine/aarch64/aarch64.h"
#include "core/machine/x86_64/x86_64.h"

// The linker's name for the running program's own ELF header.
extern "C" const ElfW(Ehdr) __ehdr_start;  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)

namespace prof {

const Architecture* architecture_for(uint16_t elf_machine) {
  for (const Architecture* each : {&x86_64::architecture(), &aarch64::architecture()}) {
    if (each->elf_machine == elf_machine) return each;
  }
  return nullptr;
}

const Architecture& host_architecture() {
  const Architecture* found = architecture_for(__ehdr_start.e_machine);
  if (found == nullptr) throw Error("prof cannot walk stacks on this kind of CPU", "record on x86-64 or arm64");
  return *found;
}

Registers sampled_registers(const Architecture& architecture, Bytes words, uint64_t mask) {
  Registers registers;
  ByteReader reader(words);
  const uint64_t known = architecture.sampled_register_mask;
  if (mask == 0) mask = known;
  auto reg = architecture.sampled_registers.begin();
  for (uint64_t left = mask | known; left != 0; left &= left - 1) {
    const uint64_t lowest = left & -left;
    const uint64_t value = (mask & lowest) != 0 ? reader.u64() : 0;
    if ((mask & known & lowest) != 0 && reader.ok()) registers.set(*reg, value);
    if ((known & lowest) != 0) ++reg;
  }
  return registers;
}

bool is_entry_rule(const Architecture& architecture, const Rule& rule) {
  return rule.cfa_expression.empty() && rule.cfa_register == architecture.stack_pointer &&
         rule.cfa_offset == architecture.pushed_by_call;
}

Rule frame_record_rule(const Architecture& architecture) {
  Rule rule{.origin = Rule::Origin::kFramePointer,
            .is_cfa_a_bound = architecture.has_link_register(),
            .cfa_register = architecture.frame_pointer,
            .cfa_offset = 16};
  for (Register reg = 0; reg < kRegisterCount; ++reg) {
    if (reg == architecture.frame_pointer || reg == architecture.return_address) {
      rule.registers.push_back({reg, RegisterRule::Kind::kAtCfa, reg == architecture.frame_pointer ? -16 : -8});
    } else if ((architecture.preserved_by_calls & bit(reg)) != 0) {
      rule.registers.push_back({.reg = reg});
    }
  }
  return rule;
}

Rule frameless_rule(const Architecture& architecture) {
  Rule rule{.origin = Rule::Origin::kInstructions, .is_cfa_a_bound = true, .cfa_register = architecture.stack_pointer};
  for (Register reg = 0; reg < kRegisterCount; ++reg) {
    if (reg != architecture.frame_pointer && (architecture.preserved_by_calls & bit(reg)) != 0)
      rule.registers.push_back({.reg = reg});
  }
  return rule;
}

}  // namespace prof
