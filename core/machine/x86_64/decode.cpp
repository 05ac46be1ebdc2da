// Turns what Zydis decodes into the few effects that unwinding cares about.
#include <Zydis/Zydis.h>

#include "core/machine/x86_64/x86_64.h"

namespace prof::x86_64 {
namespace {

using Flow = Instruction::Flow;
using Kind = Effect::Kind;

/// Holds the operand of a push that is not a register. No real register has this number.
constexpr Register kScratch = kRegisterCount - 1;

/// The DWARF number of a full general register.
std::optional<Register> general(ZydisRegister reg) {
  constexpr std::array<Register, 16> kByEncoding = {kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi,
                                                    kR8,  kR9,  kR10, kR11, kR12, kR13, kR14, kR15};
  if (reg < ZYDIS_REGISTER_RAX || reg > ZYDIS_REGISTER_R15) return std::nullopt;
  return kByEncoding[reg - ZYDIS_REGISTER_RAX];
}

std::optional<Register> full_register(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? general(operand.reg.value) : std::nullopt;
}

/// The full register that a write to `operand` changes.
std::optional<Register> enclosing_register(const ZydisDecodedOperand& operand) {
  if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return std::nullopt;
  return general(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value));
}

/// The effect of `kind` between `reg` and a memory operand of the form [base + offset].
std::optional<Effect> with_memory(Kind kind, std::optional<Register> reg, const ZydisDecodedOperand& operand) {
  if (!reg || operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.index != ZYDIS_REGISTER_NONE ||
      operand.mem.segment == ZYDIS_REGISTER_FS || operand.mem.segment == ZYDIS_REGISTER_GS) {
    return std::nullopt;
  }
  const std::optional<Register> base = general(operand.mem.base);
  if (!base) return std::nullopt;
  return Effect{kind, *reg, *base, static_cast<int32_t>(operand.mem.disp.value)};
}

/// The one effect of a move or an addition, if it has a form that is followed.
std::optional<Effect> data_effect(ZydisMnemonic mnemonic, const ZydisDecodedOperand& to,
                                  const ZydisDecodedOperand& from) {
  const std::optional<Register> target = full_register(to);
  const std::optional<Register> source = full_register(from);
  const std::optional<Register> enclosing = enclosing_register(to);
  const bool writes_all = enclosing && to.size >= 32;  // A write of the low half clears the high one.
  const bool immediate = from.type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
  switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
      if (target && source) return Effect{Kind::kCopy, *target, *source};
      if (writes_all && immediate && from.imm.value.u == 0) return Effect{Kind::kConstant, enclosing.value_or(0)};
      return target ? with_memory(Kind::kLoad, target, from) : with_memory(Kind::kStore, source, to);
    case ZYDIS_MNEMONIC_LEA: return with_memory(Kind::kCopy, target, from);
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
      if (!target || !immediate) return std::nullopt;
      return Effect{Kind::kCopy, *target, *target,
                    static_cast<int32_t>(mnemonic == ZYDIS_MNEMONIC_ADD ? from.imm.value.s : -from.imm.value.s)};
    case ZYDIS_MNEMONIC_XOR:
      if (!writes_all || from.type != ZYDIS_OPERAND_TYPE_REGISTER || to.reg.value != from.reg.value)
        return std::nullopt;
      return Effect{Kind::kConstant, enclosing.value_or(0)};
    default: return std::nullopt;
  }
}

void add_pop(Instruction& out, Register reg, int32_t bytes) {
  out.add({Kind::kLoad, reg, kRsp, 0});
  if (reg != kRsp) out.add({Kind::kCopy, kRsp, kRsp, bytes});
}

/// False if the instruction is not one that pushes or pops.
bool add_stack_effects(Instruction& out, const ZydisDecodedInstruction& in, const ZydisDecodedOperand& operand) {
  if (in.operand_width != 64) return false;
  const Register reg = in.operand_count_visible > 0 ? full_register(operand).value_or(kScratch) : kScratch;
  switch (in.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
      out.clobbered = bit(kScratch);
      out.add({Kind::kStore, reg, kRsp, -8});
      out.add({Kind::kCopy, kRsp, kRsp, -8});
      return true;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ: add_pop(out, reg, 8); return true;
    case ZYDIS_MNEMONIC_LEAVE:
      out.add({Kind::kCopy, kRsp, kRbp, 0});
      add_pop(out, kRbp, 8);
      return true;
    case ZYDIS_MNEMONIC_RET:
      add_pop(out, kRip, 8 + static_cast<int32_t>(in.operand_count_visible > 0 ? operand.imm.value.u : 0));
      return true;
    default: return false;
  }
}

Flow flow_of(const ZydisDecodedInstruction& in, const Instruction& out) {
  switch (in.mnemonic) {
    case ZYDIS_MNEMONIC_NOP: return Flow::kPadding;
    case ZYDIS_MNEMONIC_CALL: return Flow::kCall;
    case ZYDIS_MNEMONIC_RET: return Flow::kReturn;
    case ZYDIS_MNEMONIC_JMP:
      if (out.target != 0) return Flow::kJump;
      return out.reference != 0 ? Flow::kStubJump : Flow::kComputedJump;
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2: return Flow::kStop;
    default: return out.target != 0 ? Flow::kBranch : Flow::kNext;
  }
}

uint64_t relative_target(const ZydisDecodedInstruction& in, uint64_t end) {
  return in.raw.imm[0].is_relative != 0 ? end + static_cast<uint64_t>(in.raw.imm[0].value.s) : 0;
}

}  // namespace

const ZydisDecoder& decoder() {
  static const ZydisDecoder instance = [] {
    ZydisDecoder made;
    ZydisDecoderInit(&made, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return made;
  }();
  return instance;
}

std::optional<Instruction> decode(Bytes code, uint64_t address) {
  // Zeroed memory decodes as `add %al,(%rax)`, which no compiler emits.
  if (code.empty() || (code.size() > 1 && code[0] == 0 && code[1] == 0)) return std::nullopt;
  ZydisDecodedInstruction in;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  if (ZydisDecoderDecodeFull(&decoder(), code.data(), code.size(), &in, operands.data()) != ZYAN_STATUS_SUCCESS) {
    return std::nullopt;
  }
  Instruction out{.length = in.length, .target = relative_target(in, address + in.length)};
  RegisterSet written = 0;
  for (const ZydisDecodedOperand& operand : std::span(operands).first(in.operand_count)) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == ZYDIS_REGISTER_RIP) {
      out.reference = address + in.length + static_cast<uint64_t>(operand.mem.disp.value);
    }
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) continue;
    if (const std::optional<Register> reg = enclosing_register(operand)) written |= bit(*reg);
  }
  out.flow = flow_of(in, out);

  const auto effect = in.operand_count_visible == 2 ? data_effect(in.mnemonic, operands[0], operands[1]) : std::nullopt;
  if (effect) {
    out.add(*effect);
  } else if (out.flow == Flow::kCall) {
    out.clobbered = kGeneral & ~kPreserved & ~bit(kRsp);
  } else if (!add_stack_effects(out, in, operands[0])) {
    out.clobbered = written | (in.mnemonic == ZYDIS_MNEMONIC_SYSCALL ? bit(kRax) : 0);
  }
  return out;
}

std::optional<uint64_t> call_ending(Bytes code, uint64_t return_address) {
  // Nearly all are direct calls, and the decoder's tables are cold each time that it is asked.
  constexpr uint8_t kDirectCall = 0xe8;
  if (ByteReader direct(code, code.size() - 5); direct.u8() == kDirectCall) {
    return return_address + static_cast<uint64_t>(int64_t{direct.read<int32_t>()});
  }
  for (const size_t length : {2U, 3U, 6U, 7U, 4U, 5U, 8U}) {  // Commonest first.
    ZydisDecodedInstruction in;
    if (length <= code.size() &&
        ZydisDecoderDecodeInstruction(&decoder(), nullptr, code.last(length).data(), length, &in) ==
            ZYAN_STATUS_SUCCESS &&
        in.length == length && in.mnemonic == ZYDIS_MNEMONIC_CALL) {
      return relative_target(in, return_address);
    }
  }
  return std::nullopt;
}

// Any four bytes may be a distance from their instruction's end, which an immediate puts up to four bytes later.
bool may_refer_to(Bytes code, uint64_t address, uint64_t start, uint64_t end) {
  for (size_t offset = 0; offset + 4 <= code.size(); ++offset) {
    int32_t distance = 0;
    std::memcpy(&distance, &code[offset], sizeof distance);
    const uint64_t highest = address + offset + 8 + static_cast<uint64_t>(int64_t{distance});
    if (highest >= start && highest - 4 < end) return true;
  }
  return false;
}

// The target is read with an index, by the jump or just before it, or is an entry that has been added to its base.
bool is_table_jump(Bytes code, uint64_t offset) {
  ZydisDecodedInstruction in;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  const auto read = [&](Bytes bytes) {
    return ZydisDecoderDecodeFull(&decoder(), bytes.data(), bytes.size(), &in, operands.data()) == ZYAN_STATUS_SUCCESS;
  };
  const auto is_indexed = [](const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.index != ZYDIS_REGISTER_NONE;
  };
  if (!read(slice(code, offset)) || is_indexed(operands[0])) return true;
  const std::optional<Register> target = full_register(operands[0]);
  for (uint64_t length = 3; target && length <= offset; ++length) {
    if (read(slice(code, offset - length, length)) && in.length == length && in.operand_count_visible == 2 &&
        full_register(operands[0]) == target &&
        (is_indexed(operands[1]) || (in.mnemonic == ZYDIS_MNEMONIC_ADD && full_register(operands[1])))) {
      return true;
    }
  }
  return false;
}

}  // namespace prof::x86_64
