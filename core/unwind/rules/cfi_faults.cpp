#include "core/unwind/rules/cfi_faults.h"

namespace prof {
namespace {

Instruction decode(const Architecture& architecture, const ElfFile& file, ElfAddress at) {
  return architecture.decode(file.bytes_at(at), at.value).value_or(Instruction{});
}

}  // namespace

bool saves_outside_frame(const Architecture& architecture, const Rule& rule) {
  const RegisterRule* saved = rule.find(architecture.return_address);
  return saved != nullptr && saved->kind == RegisterRule::Kind::kAtCfa && saved->offset >= 0 && !rule.interrupts;
}

// The stub comes after the last call, which does not return.
std::optional<Rule> rule_of_stub_after_start(const Architecture& architecture, const ElfFile& file, ElfAddress pc) {
  const auto flow_at = [&](ElfAddress at) { return decode(architecture, file, at).flow; };
  const Instruction here = decode(architecture, file, pc);
  const bool ends_in_jump =
      here.flow == Instruction::Flow::kJump ||
      (here.flow <= Instruction::Flow::kPadding && flow_at(pc + here.length) == Instruction::Flow::kJump);
  const bool follows_call = flow_at(pc - here.length) == Instruction::Flow::kCall ||
                            flow_at(pc - uint64_t{2} * here.length) == Instruction::Flow::kCall;
  if (!architecture.has_link_register() || !ends_in_jump || !follows_call) return std::nullopt;
  return Rule{.origin = Rule::Origin::kInstructions, .cfa_register = architecture.stack_pointer};
}

std::optional<Rule> rule_at_edge_of_start(const Architecture& architecture, const ElfFile& file, FileCfi& cfi,
                                          const Rule& stated, ElfAddress pc) {
  constexpr uint64_t kLongestStart = 96;
  if (pc - file.entry() > kLongestStart) return std::nullopt;
  const ElfAddress second = file.entry() + decode(architecture, file, file.entry()).length;
  if (cfi.row_at(architecture, second).value_or(CfiRow{}).rule.kind != Rule::Kind::kOutermost) return std::nullopt;
  if (pc == file.entry()) return Rule{.kind = Rule::Kind::kOutermost};
  return stated.kind == Rule::Kind::kOutermost ? rule_of_stub_after_start(architecture, file, pc) : std::nullopt;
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
