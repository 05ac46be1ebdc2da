#include "core/machine/x86_64/x86_64.h"

#include <dwarf.h>
#include <elf.h>

#include <algorithm>
#include <array>

namespace prof::x86_64 {
namespace {

/// Every general register and rip; not the flags or the segment registers.
constexpr uint64_t kSampledMask = 0xff01ff;
constexpr std::array<Register, 17> kSampled = {kRax, kRbx, kRcx, kRdx, kRsi, kRdi, kRbp, kRsp, kRip,
                                               kR8,  kR9,  kR10, kR11, kR12, kR13, kR14, kR15};

constexpr uint64_t kPltEntrySize = 16;

std::optional<Rule> signal_return_rule(Bytes code, uint64_t position) {
  using namespace std::string_view_literals;
  const auto is_around = [&](std::string_view stub) {
    return std::ranges::any_of(std::array{size_t{0}, stub.size() - 2, stub.size()},
                               [&](size_t back) { return as_text(slice(code, position - back)).starts_with(stub); });
  };
  // `mov $SYS_rt_sigreturn` into rax or eax, then `syscall`.
  if (!is_around("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv) && !is_around("\xb8\x0f\0\0\0\x0f\x05"sv)) return std::nullopt;
  // The stack pointer is at a ucontext_t, whose registers start at byte 40 in this order.
  constexpr std::array<Register, 17> kSaved = {kR8,  kR9,  kR10, kR11, kR12, kR13, kR14, kR15, kRdi,
                                               kRsi, kRbp, kRbx, kRdx, kRax, kRcx, kRsp, kRip};
  Rule rule{.interrupts = true, .switches_stack = true, .cfa_register = kRsp};
  uint64_t offset = 40;
  for (const Register reg : kSaved) {
    rule.registers.push_back({reg, RegisterRule::Kind::kAtAddress, 0, {{DW_OP_bregx, kRsp, offset}}});
    offset += 8;
  }
  return rule;
}

// `push %rbp`, and then either encoding of `mov %rsp,%rbp`.
bool completes_record(Bytes code, uint64_t offset) {
  const std::string_view bytes = as_text(slice(code, offset - 1, 4));
  return bytes == "\x55\x48\x89\xe5" || bytes == "\x55\x48\x8b\xec";
}

/// The bytes that `code` pushes before `end`.
std::optional<int32_t> pushed_before(Bytes code, uint64_t end) {
  int32_t pushed = 0;
  for (uint64_t offset = 0; offset < end;) {
    const std::optional<Instruction> instruction = decode(slice(code, offset), 0);
    if (!instruction) return std::nullopt;
    pushed -= instruction->added_to(kRsp);
    offset += instruction->length;
  }
  return pushed;
}

std::optional<Rule> plt_rule(Bytes plt, uint64_t offset) {
  const uint64_t entry = offset - offset % kPltEntrySize;
  const std::optional<int32_t> pushed = pushed_before(slice(plt, entry), offset - entry);
  if (!pushed) return std::nullopt;
  // The lazy-binding header starts with a push, and is entered with the stub's index already on the stack.
  const bool in_header = entry == 0 && pushed_before(plt, 1) == 8;
  return Rule{.origin = Rule::Origin::kInstructions,
              .cfa_register = kRsp,
              .cfa_offset = 8 + *pushed + (in_header ? 8 : 0),
              .registers = {{kRip, RegisterRule::Kind::kAtCfa, -8}}};
}

// An entry of 16 bytes may be two stubs of 8, so the jump that counts is the last one to start in or before the half
// that holds the offset.
std::optional<uint64_t> plt_slot(Bytes plt, uint64_t address, uint64_t offset) {
  std::optional<uint64_t> slot;
  const uint64_t entry = offset - offset % kPltEntrySize;
  for (uint64_t next = entry; next < entry + kPltEntrySize && (!slot || next <= (offset | 7));) {
    const std::optional<Instruction> instruction = decode(slice(plt, next), address + next);
    if (!instruction) break;
    if (instruction->flow == Instruction::Flow::kStubJump) slot = instruction->reference;
    next += instruction->length;
  }
  return slot;
}

// A function that has a frame keeps its caller's frame pointer just under the return address.
Rule go_frame_rule(int32_t size, bool is_injected) {
  Rule rule{.interrupts = is_injected, .cfa_register = kRsp, .cfa_offset = size + 8};
  if (size > 0) rule.registers.push_back({kRbp, RegisterRule::Kind::kAtCfa, -16});
  rule.registers.push_back({kRip, RegisterRule::Kind::kAtCfa, -8});
  return rule;
}

}  // namespace

const Architecture& architecture() {
  static constexpr Architecture kArchitecture{.elf_machine = EM_X86_64,
                                              .stack_pointer = kRsp,
                                              .frame_pointer = kRbp,
                                              .return_address = kRip,
                                              .program_counter = kRip,
                                              .general_registers = kGeneral,
                                              .preserved_by_calls = kPreserved,
                                              .pushed_by_call = 8,
                                              .popped_reach = 512,
                                              .sampled_register_mask = kSampledMask,
                                              .sampled_registers = kSampled,
                                              .decode = decode,
                                              .call_ending = call_ending,
                                              .may_refer_to = may_refer_to,
                                              .is_table_jump = is_table_jump,
                                              .completes_record = completes_record,
                                              .signal_return_rule = signal_return_rule,
                                              .plt_rule = plt_rule,
                                              .plt_slot = plt_slot,
                                              .go_frame_rule = go_frame_rule,
                                              .divert = divert};
  return kArchitecture;
}

}  // namespace prof::x86_64
