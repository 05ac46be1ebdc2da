// Sorts A64 instructions into the few effects that unwinding cares about, by the encoding groups of Arm's manual. Where
// a group is not worth taking apart, every register that any of its members writes is given up.
#include <utility>

#include "core/machine/aarch64/aarch64.h"

namespace prof::aarch64 {
namespace {

using Flow = Instruction::Flow;
using Kind = Effect::Kind;

/// The lowest bit of each register field.
enum : int { kRd = 0, kRt = 0, kRn = 5, kRt2 = 10, kRm = 16, kRs = 16 };
/// What number 31 means in most fields.
constexpr Register kZeroRegister = 31;

/// For a field in which 31 is the zero register.
RegisterSet written(Word word, int field) { return word.reg(field) == kZeroRegister ? 0 : bit(word.reg(field)); }

uint64_t relative(uint64_t address, int32_t words) { return address + static_cast<uint64_t>(int64_t{words} * 4); }

void decode_immediate(Word word, Instruction& out) {
  const bool is_add = word.is(0x1f800000, 0x11000000);
  const bool is_logical = word.is(0x1f800000, 0x12000000);
  const bool adds_tag = word.is(0x1fc00000, 0x11800000);
  const uint64_t wide = uint64_t{word.field(5, 16)} << 16 * word.field(21, 2);
  if (is_add && word.has(31) && !word.has(29)) {
    const auto amount = static_cast<int32_t>(word.field(10, 12) << (word.has(22) ? 12 : 0));
    out.add({Kind::kCopy, word.reg(kRd), word.reg(kRn), word.has(30) ? -amount : amount});
  } else if (word.is(0x7f800000, 0x52800000) && written(word, kRd) != 0 && std::in_range<int32_t>(wide)) {  // movz
    out.add({Kind::kConstant, word.reg(kRd), 0, static_cast<int32_t>(wide)});
  } else if ((is_add && !word.has(29)) || (is_logical && word.field(29, 2) != 3) || adds_tag) {
    out.clobbered = bit(word.reg(kRd));
  } else {
    out.clobbered = written(word, kRd);
  }
}

void decode_registers(Word word, Instruction& out) {
  const bool is_comparison = word.is(0x1fe00000, 0x1a400000);
  // A pointer that has been signed, checked or stripped is still the same address.
  const bool is_authentication = word.is(0xffff8000, 0xdac10000);
  if (is_comparison || is_authentication) return;
  if (word.is(0xffe0ffe0, 0xaa0003e0) && written(word, kRd) != 0) {  // mov
    out.add({word.reg(kRm) == kZeroRegister ? Kind::kConstant : Kind::kCopy, word.reg(kRd), word.reg(kRm)});
  } else if (word.is(0xbfe07c00, 0x8b206000) && word.reg(kRm) != kZeroRegister) {  // add or sub that can name sp
    out.add({word.has(30) ? Kind::kSubtract : Kind::kAdd, word.reg(kRd), word.reg(kRn), 0, word.reg(kRm)});
  } else {
    out.clobbered = word.is(0x3fe00000, 0x0b200000) ? bit(word.reg(kRd)) : written(word, kRd);
  }
}

/// A load or store at a base register plus a constant.
struct Access {
  enum Mode : uint8_t { kOffset, kUpdatesAfter, kUpdatesBefore };

  bool is_pair = false;
  bool is_load = false;
  bool is_general = false;  ///< Of general registers, and not of vectors.
  bool is_whole = false;    ///< Of all 64 bits of each.
  int32_t offset = 0;
  Mode mode = kOffset;
};

void add_access(Word word, const Access& access, Instruction& out) {
  const Register base = word.reg(kRn);
  int32_t offset = access.mode == Access::kUpdatesAfter ? 0 : access.offset;
  const std::array<int, 2> fields = {kRt, kRt2};
  for (const int field : std::span(fields).first(!access.is_general ? 0 : access.is_pair ? 2 : 1)) {
    const Register reg = word.reg(field);
    if (access.is_whole && !access.is_load) {
      out.add({Kind::kStore, reg == kZeroRegister ? Register{kPc} : reg, base, offset});  // kPc holds nothing of use.
    } else if (access.is_whole && reg != kZeroRegister) {
      out.add({Kind::kLoad, reg, base, offset});
    } else if (access.is_load) {
      out.clobbered |= written(word, field);
    }
    offset += 8;
  }
  if (access.is_load && out.effect_count == 2 && word.reg(kRt) == base) std::swap(out.effects[0], out.effects[1]);
  if (access.mode != Access::kOffset) out.add({Kind::kCopy, base, base, access.offset});
}

Access::Mode mode_of(uint32_t bits) {
  return bits == 1 ? Access::kUpdatesAfter : bits == 3 ? Access::kUpdatesBefore : Access::kOffset;
}

void decode_pair(Word word, Instruction& out) {
  const bool is_general = !word.has(26);
  const uint32_t size = word.field(30, 2);
  const bool stores_tag = is_general && size == 1 && !word.has(22);
  const uint32_t scale = stores_tag ? 4 : 2 + (is_general ? size / 2 : size);
  add_access(
      word,
      {true, word.has(22), is_general, size == 2, word.signed_field(15, 7) * (1 << scale), mode_of(word.field(23, 2))},
      out);
}

void decode_single(Word word, Instruction& out) {
  const uint32_t size = word.field(30, 2);
  const uint32_t operation = word.field(22, 2);
  const bool is_prefetch = size == 3 && operation == 2;
  Access access{.is_load = operation != 0, .is_general = !word.has(26) && !is_prefetch, .is_whole = size == 3};
  if (word.has(24)) {
    access.offset = static_cast<int32_t>(word.field(10, 12) << size);
  } else if (!word.has(21)) {
    access.offset = word.signed_field(12, 9);
    access.mode = mode_of(word.field(10, 2));
  } else if (word.field(10, 2) == 2) {  // At the sum of two registers.
    access.is_whole = false;
  } else {  // An atomic operation, or a load that authenticates and may update its base.
    out.clobbered = written(word, kRt) | (word.field(10, 2) == 3 ? bit(word.reg(kRn)) : 0);
    return;
  }
  add_access(word, access, out);
}

void decode_memory(Word word, Instruction& out) {
  if (word.is(0x38000000, 0x28000000)) return decode_pair(word, out);
  if (word.is(0x38000000, 0x38000000)) return decode_single(word, out);
  if (word.is(0x3b000000, 0x18000000)) {  // From a literal.
    out.clobbered = word.has(26) || word.field(30, 2) == 3 ? 0 : written(word, kRt);
  } else if (word.is(0xbe000000, 0x0c000000)) {  // Structures of vectors.
    out.clobbered = word.has(23) ? bit(word.reg(kRn)) : 0;
  } else if (word.is(0x3f000000, 0x08000000)) {  // Exclusive, ordered, and compare-and-swap.
    const bool swaps_pair = word.is(0x80a00000, 0x00200000);
    out.clobbered = (written(word, kRs) | (swaps_pair ? written(word, kRs) << 1 : 0)) & ~bit(kSp);
    if (word.has(22)) out.clobbered |= written(word, kRt) | written(word, kRt2);
  } else {  // Tags, ordered accesses with an offset, and block copies.
    const bool is_copy = !word.has(21) && word.has(10);
    out.clobbered = written(word, kRt) | (word.has(10) ? bit(word.reg(kRn)) : 0) | (is_copy ? written(word, kRs) : 0);
  }
}

RegisterSet written_by_vector_instruction(Word word) {
  const uint32_t operation = word.field(16, 3);
  const bool converts = word.is(0x5f20fc00, 0x1e200000) && operation != 2 && operation != 3 && operation != 7;
  const bool converts_fixed = word.is(0x5f260000, 0x1e000000);
  const bool extracts = word.is(0x9fe0ec00, 0x0e002c00);
  return converts || converts_fixed || extracts ? written(word, kRd) : 0;
}

RegisterSet written_by_scalable_instruction(Word word) {
  if (word.is(0xffa0f000, 0x04205000)) return bit(word.reg(kRd));  // addvl and addpl, which can name sp.
  const bool counts = word.is(0xffa0f000, 0x04a05000) || word.is(0xff20e000, 0x0420e000);
  const bool extracts = word.is(0xff20e000, 0x0520a000);
  const bool counts_predicate = word.is(0xff20c000, 0x25208000);
  return counts || extracts || counts_predicate ? written(word, kRd) : 0;
}

void decode_control(Word word, uint64_t address, Instruction& out) {
  constexpr uint32_t kNop = 0xd503201f;
  if (word.is(0x7c000000, 0x14000000)) {  // b, bl
    out = {out.length, word.has(31) ? Flow::kCall : Flow::kJump, 0, 0, relative(address, word.signed_field(0, 26))};
  } else if (word.is(0x7e000000, 0x34000000) || word.is(0xff000000, 0x54000000)) {  // cbz, b.cond
    const bool is_always = word.is(0xff00000e, 0x5400000e);
    out = {out.length, is_always ? Flow::kJump : Flow::kBranch, 0, 0, relative(address, word.signed_field(5, 19))};
  } else if (word.is(0x7e000000, 0x36000000)) {  // tbz
    out = {out.length, Flow::kBranch, 0, 0, relative(address, word.signed_field(5, 14))};
  } else if (word.is_computed_jump()) {
    out.flow = Flow::kComputedJump;
  } else if (word.is(0xfeff0000, 0xd63f0000)) {  // blr
    out.flow = Flow::kCall;
  } else if (word.is(0xffff0000, 0xd65f0000)) {  // ret, whose forms that authenticate name no register.
    out.flow = Flow::kReturn;
    if (!word.has(11) && word.reg(kRn) != kLr) out.add({Kind::kCopy, kLr, word.reg(kRn)});
  } else if (word.is(0xffe0001f, 0xd4000001)) {  // svc
    out.clobbered = bit(0);
  } else if (word.is(0xffc00000, 0xd5000000)) {  // System instructions. The hints for PAC and BTI change no address.
    out.flow = word.bits == kNop ? Flow::kPadding : Flow::kNext;
    out.clobbered = word.has(21) ? written(word, kRt) : 0;
  } else {
    out.flow = Flow::kStop;
  }
  if (out.flow == Flow::kCall) out.clobbered = kGeneral & ~kPreserved & ~bit(kSp);
}

/// What follows an adrp may complete an address, a PLT's stub or a veneer for a far call.
void decode_after_page(Bytes code, uint64_t address, Instruction& out) {
  constexpr uint32_t kJumpToX16 = 0xd61f0200;
  constexpr uint32_t kJumpToX17 = 0xd61f0220;
  const Word first = Word::at(code, 0);
  const Word second = Word::at(code, 4);
  const uint64_t page = first.formed_address(address);
  for (uint64_t offset = kInstructionSize; offset < 8 * uint64_t{kInstructionSize} && out.reference == 0;
       offset += kInstructionSize) {
    const Word later = Word::at(code, offset);
    if (later.is(0xffc00000, 0x91000000) && later.reg(kRn) == first.reg(kRd))
      out.reference = page + later.field(10, 12);
    if (later.reg(kRd) == first.reg(kRd)) break;
  }
  if (first.reg(kRd) != 16) return;
  if (second.is(0xffc003ff, 0x91000210) && Word::at(code, 8).bits == kJumpToX16) {  // add x16, x16, #offset
    out = {12, Flow::kJump, 0, bit(16), out.reference};
  } else if (second.is(0xffc003ff, 0xf9400211)) {                                  // ldr x17, [x16, #offset]
    const uint8_t jump = Word::at(code, 12).is(0xffffffbf, 0xd503219f) ? 16 : 12;  // There may be an autia1716.
    if (Word::at(code, 8).is(0xffc003ff, 0x91000210) && Word::at(code, jump).bits == kJumpToX17) {
      out = {.length = static_cast<uint8_t>(jump + kInstructionSize),
             .flow = Flow::kStubJump,
             .reference = page + uint64_t{second.field(10, 12)} * 8};
    }
  }
}

}  // namespace

std::optional<Instruction> decode(Bytes code, uint64_t address) {
  const Word word = Word::at(code, 0);
  if (address % kInstructionSize != 0 || word.bits == 0) return std::nullopt;
  Instruction out{.length = kInstructionSize};
  if (word.is(0x1c000000, 0x10000000)) {
    decode_immediate(word, out);
    if (word.forms_address() && word.has(31)) decode_after_page(code, address, out);
  } else if (word.is(0x1c000000, 0x14000000)) {
    decode_control(word, address, out);
  } else if (word.is(0x0a000000, 0x08000000)) {
    decode_memory(word, out);
  } else if (word.is(0x0e000000, 0x0a000000)) {
    decode_registers(word, out);
  } else if (word.is(0x0e000000, 0x0e000000)) {
    out.clobbered = written_by_vector_instruction(word);
  } else if (word.is(0x1e000000, 0x04000000)) {
    out.clobbered = written_by_scalable_instruction(word);
  } else if (!word.is(0x9e000000, 0x80000000)) {  // Matrix instructions change no general register.
    out.flow = Flow::kStop;
  }
  return out;
}

std::optional<uint64_t> call_ending(Bytes code, uint64_t return_address) {
  const std::optional<Instruction> last =
      decode(slice(code, code.size() - kInstructionSize), return_address - kInstructionSize);
  return last && last->flow == Flow::kCall ? std::optional(last->target) : std::nullopt;
}

}  // namespace prof::aarch64
