#include "core/machine/aarch64/aarch64.h"

#include <dwarf.h>
#include <elf.h>

#include <array>
#include <numeric>

namespace prof::aarch64 {
namespace {

constexpr auto kSampled = [] {
  std::array<Register, kPc + 1> all{};
  std::iota(all.begin(), all.end(), 0);
  return all;
}();

/// `mov x8, #number`, as a 32-bit or a 64-bit move, then `svc #0`.
bool is_system_call(Bytes code, uint64_t offset, uint32_t number) {
  return Word::at(code, offset).is(0x7fffffff, 0x52800008 | number << 5) &&
         Word::at(code, offset + 4).bits == 0xd4000001;
}

std::optional<Rule> signal_return_rule(Bytes code, uint64_t position) {
  constexpr uint32_t kExit = 93;
  constexpr uint32_t kSignalReturn = 139;
  // musl's clone has no other mark of a thread's first frame than that it exits straight after an indirect call.
  if (is_system_call(code, position, kExit) && call_ending(slice(code, 0, position), position) == 0)
    return Rule{.kind = Rule::Kind::kOutermost};
  const auto starts_before = [&](uint64_t back) { return is_system_call(code, position - back, kSignalReturn); };
  if (!starts_before(0) && !starts_before(4) && !starts_before(8)) return std::nullopt;
  // The stack pointer is at a siginfo_t of 128 bytes, followed by a ucontext_t whose registers start at byte 184.
  Rule rule{.interrupts = true, .switches_stack = true, .cfa_register = kSp};
  for (const Register reg : kSampled)
    rule.registers.push_back(
        {reg, RegisterRule::Kind::kAtAddress, 0, {{DW_OP_bregx, kSp, 128 + 184 + uint64_t{reg} * 8}}});
  return rule;
}

// Stubs are 16 or 24 bytes long, as BTI and PAC require, so only the jump that ends each one tells them apart.
uint64_t start_of_stub(Bytes plt, uint64_t offset) {
  constexpr uint64_t kLongestStub = 48;
  uint64_t start = offset - offset % kInstructionSize;
  while (start > 0 && offset - start < kLongestStub && !Word::at(plt, start - kInstructionSize).is_computed_jump())
    start -= kInstructionSize;
  return start;
}

// The lazy-binding header pushes two registers. None of the stubs touches the link register.
std::optional<Rule> plt_rule(Bytes plt, uint64_t offset) {
  Rule rule{.origin = Rule::Origin::kInstructions, .cfa_register = kSp};
  for (uint64_t next = start_of_stub(plt, offset); next < offset; next += kInstructionSize) {
    const std::optional<Instruction> instruction = decode(slice(plt, next, kInstructionSize), 0);
    if (!instruction) return std::nullopt;
    rule.cfa_offset -= instruction->added_to(kSp);
  }
  return rule;
}

std::optional<uint64_t> plt_slot(Bytes plt, uint64_t address, uint64_t offset) {
  for (uint64_t next = start_of_stub(plt, offset); next < offset + 16; next += kInstructionSize) {
    const std::optional<Instruction> instruction = decode(slice(plt, next), address + next);
    if (instruction && instruction->flow == Instruction::Flow::kStubJump) return instruction->reference;
    if (!instruction || !instruction->goes_on()) break;
  }
  return std::nullopt;
}

// A function that has a frame keeps its return address at the very bottom, and its caller's frame pointer under that.
// To inject a call, the runtime pushes the interrupted link register in 16 bytes, and puts the pc in its place.
Rule go_frame_rule(int32_t size, bool is_injected) {
  const int32_t height = size + (is_injected ? 16 : 0);
  Rule rule{.interrupts = is_injected, .cfa_register = kSp, .cfa_offset = height};
  if (size > 0)
    rule.registers = {{kFp, RegisterRule::Kind::kAtCfa, -height - 8},
                      {is_injected ? kPc : kLr, RegisterRule::Kind::kAtCfa, -height}};
  if (is_injected && size == 0) rule.registers.push_back({kPc, RegisterRule::Kind::kValue, 0, {{DW_OP_bregx, kLr}}});
  if (is_injected) rule.registers.push_back({kLr, RegisterRule::Kind::kAtCfa, -16});
  return rule;
}

// `add x29, sp, #N`, of which `mov x29, sp` is one.
bool completes_record(Bytes code, uint64_t offset) {
  return (ByteReader(code, offset).u32() & 0xffc003ff) == 0x910003fd;
}

}  // namespace

const Architecture& architecture() {
  static constexpr Architecture kArchitecture{.elf_machine = EM_AARCH64,
                                              .stack_pointer = kSp,
                                              .frame_pointer = kFp,
                                              .return_address = kLr,
                                              .program_counter = kPc,
                                              .general_registers = kGeneral,
                                              .preserved_by_calls = kPreserved,
                                              .signs_return_addresses = true,
                                              .sampled_register_mask = bit(kPc + 1) - 1,
                                              .sampled_registers = kSampled,
                                              .decode = decode,
                                              .call_ending = call_ending,
                                              .completes_record = completes_record,
                                              .signal_return_rule = signal_return_rule,
                                              .plt_rule = plt_rule,
                                              .plt_slot = plt_slot,
                                              .go_frame_rule = go_frame_rule,
                                              .divert = divert};
  return kArchitecture;
}

}  // namespace prof::aarch64
