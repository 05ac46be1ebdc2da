#include "core/unwind/cfi_faults.h"

namespace prof {

bool saves_outside_frame(const Architecture& architecture, const Rule& rule) {
  const RegisterRule* saved = rule.find(architecture.return_address);
  return saved != nullptr && saved->kind == RegisterRule::Kind::kAtCfa && saved->offset >= 0 && !rule.interrupts;
}

// CFI that is right only at calls gives itself away where the function has first moved the stack pointer down, or else
// where it first leaves after moving it back.
CfiFault find_cfi_fault(const Architecture& architecture, const ElfFile& file, FileCfi& cfi, ElfRange function) {
  const auto rule_at = [&](ElfAddress address) { return cfi.row_at(architecture, address).value_or(CfiRow{}).rule; };
  bool has_frame = false;
  bool is_leaving = false;
  for (ElfAddress next = function.start; next < function.end;) {
    const std::optional<Instruction> instruction = architecture.decode(file.bytes_at(next), next.value);
    if (!instruction) break;
    if (is_leaving && !instruction->goes_on())
      return is_entry_rule(architecture, rule_at(next)) ? CfiFault::kNone : CfiFault::kRightOnlyAtCalls;
    next = next + instruction->length;
    const int32_t raised = instruction->added_to(architecture.stack_pointer);
    if (raised < 0 && !std::exchange(has_frame, true)) {
      const Rule rule = rule_at(next);
      if (saves_outside_frame(architecture, rule)) return CfiFault::kEnteredWithFrame;
      if (is_entry_rule(architecture, rule)) return CfiFault::kRightOnlyAtCalls;
    }
    is_leaving = (is_leaving || raised > 0) && instruction->flow != Instruction::Flow::kCall;
  }
  return CfiFault::kNone;
}

}  // namespace prof
