// Replaces a function's first instruction with a jump, and moves it to where it can still be run.
#include "core/machine/aarch64/aarch64.h"

namespace prof::aarch64 {
namespace {

using Flow = Instruction::Flow;

constexpr uint32_t kLandingForCalls = 0xd503245f;  // bti c

/// Code for one address. Failure is sticky.
class Assembly {
 public:
  explicit Assembly(uint64_t start) : start_(start) {}

  uint64_t here() const { return start_ + bytes.size(); }
  void put(uint32_t word) {
    for (int shift = 0; shift < 32; shift += 8) bytes.push_back(static_cast<uint8_t>(word >> shift));
  }
  void load(Register reg, uint64_t value) {
    for (uint32_t part = 0; part < 4; ++part) {
      const auto half = static_cast<uint32_t>(value >> 16 * part & 0xffff);
      put((part == 0 ? 0xd2800000 : 0xf2800000) | part << 21 | half << 5 | reg);  // movz, then movk
    }
  }
  void jump(uint64_t target) {
    constexpr uint64_t kReach = 128 << 20;
    const uint64_t distance = target - here();
    ok = ok && distance + kReach < 2 * kReach;
    put(0x14000000 | static_cast<uint32_t>(distance >> 2 & 0x03ffffff));
  }

  std::vector<uint8_t> bytes;
  bool ok = true;

 private:
  uint64_t start_;
};

/// Without what follows, so that a linker's stub is not taken as a whole.
std::optional<Instruction> decode_alone(const DiversionRequest& request, uint64_t offset) {
  return decode(slice(request.code, offset, kInstructionSize), request.address + offset);
}

void relocate(Assembly& out, Word word, uint64_t address, const Instruction& instruction) {
  if (word.forms_address()) return out.load(word.reg(0), word.formed_address(address));
  if (instruction.flow == Flow::kJump) return out.jump(instruction.target);
  if (instruction.flow == Flow::kBranch) {
    // The same test, which now leads to a far jump that is otherwise stepped over.
    const uint32_t distance_field = (word.is(0x7e000000, 0x36000000) ? 0x3fffU : 0x7ffffU) << 5;
    out.put((word.bits & ~distance_field) | 2 << 5);
    out.jump(out.here() + 8);
    return out.jump(instruction.target);
  }
  const bool loads_literal = word.is(0x3b000000, 0x18000000);
  out.ok = out.ok && !loads_literal && instruction.flow != Flow::kCall;
  out.put(word.bits);
}

bool is_jumped_to(const DiversionRequest& request, uint64_t address) {
  for (uint64_t offset = 0; offset < std::min<uint64_t>(request.size, request.code.size());
       offset += kInstructionSize) {
    if (const auto instruction = decode_alone(request, offset); instruction && instruction->target == address)
      return true;
  }
  return false;
}

}  // namespace

std::optional<Diversion> divert(const DiversionRequest& request) {
  Assembly stub(request.stub_address);
  stub.load(5, request.argument);
  stub.load(16, request.handler);
  stub.put(0xd61f0200);  // br x16, which a `bti c` accepts
  const uint64_t original = stub.here();

  // Where BTI is enforced, a call through a pointer has to land on a bti, a paciasp or a pacibsp.
  const Word first = Word::at(request.code, 0);
  const bool is_bti = first.is(0xffffff3f, 0xd503241f);
  Assembly patch(request.address);
  if (is_bti || first.is(0xffffffbf, 0xd503233f)) {
    patch.put(is_bti ? first.bits : kLandingForCalls);
    patch.ok = !is_jumped_to(request, patch.here());
  }
  patch.jump(request.stub_address);

  for (uint64_t moved = 0; moved < patch.bytes.size(); moved += kInstructionSize) {
    const std::optional<Instruction> instruction = decode_alone(request, moved);
    if (!instruction || moved >= request.size) return std::nullopt;
    relocate(stub, Word::at(request.code, moved), request.address + moved, *instruction);
  }
  stub.jump(patch.here());
  if (!stub.ok || !patch.ok) return std::nullopt;
  return Diversion{std::move(patch.bytes), std::move(stub.bytes), original};
}

}  // namespace prof::aarch64
