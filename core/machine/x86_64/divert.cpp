// Replaces a function's first instructions with a jump, and moves them to where they can still be run.
#include <Zydis/Zydis.h>

#include <cstring>
#include <utility>

#include "core/machine/x86_64/x86_64.h"

namespace prof::x86_64 {
namespace {

using Flow = Instruction::Flow;

constexpr uint64_t kJumpSize = 5;
constexpr uint8_t kJump = 0xe9;

/// Code for one address. Failure is sticky.
class Assembly {
 public:
  explicit Assembly(uint64_t start) : start_(start) {}

  uint64_t here() const { return start_ + bytes.size(); }
  void put(Bytes more) { bytes.insert(bytes.end(), more.begin(), more.end()); }
  template <class T>
  void put(std::initializer_list<uint8_t> opcode, T operand) {
    put(Bytes(opcode.begin(), opcode.size()));
    put({reinterpret_cast<const uint8_t*>(&operand), sizeof operand});
  }
  int32_t distance(uint64_t from, uint64_t to) {
    ok = ok && std::in_range<int32_t>(static_cast<int64_t>(to - from));
    return static_cast<int32_t>(to - from);
  }
  void branch(std::initializer_list<uint8_t> opcode, uint64_t target) {
    put(opcode, distance(here() + opcode.size() + 4, target));
  }

  std::vector<uint8_t> bytes;
  bool ok = true;

 private:
  uint64_t start_;
};

void relocate(Assembly& out, Bytes code, uint64_t address, const Instruction& instruction) {
  ZydisDecodedInstruction raw;
  ZydisDecoderDecodeInstruction(&decoder(), nullptr, code.data(), code.size(), &raw);
  const uint64_t end = address + instruction.length;
  if (instruction.flow == Flow::kJump) return out.branch({kJump}, instruction.target);
  if (instruction.flow == Flow::kCall) {
    // The callee returns into the function itself, whose CFI then still serves exceptions and walks.
    out.ok = out.ok && instruction.target != 0;
    out.put({0x68}, static_cast<uint32_t>(end));                          // push $low
    out.put({0xc7, 0x44, 0x24, 0x04}, static_cast<uint32_t>(end >> 32));  // movl $high, 4(%rsp)
    return out.branch({kJump}, instruction.target);
  }
  if (instruction.flow == Flow::kBranch) {
    const int family = raw.opcode & 0xf0;  // Any other, such as `loop`, has no long form.
    out.ok = out.ok && family == (raw.opcode_map == ZYDIS_OPCODE_MAP_0F ? 0x80 : 0x70);
    return out.branch({0x0f, static_cast<uint8_t>(0x80 | (raw.opcode & 0x0f))}, instruction.target);
  }
  out.put(code.first(instruction.length));
  if (instruction.reference == 0) return;
  const int32_t displacement = out.distance(out.here(), instruction.reference);
  std::memcpy(&out.bytes[out.bytes.size() - instruction.length + raw.raw.disp.offset], &displacement,
              sizeof displacement);
}

bool jumps_between(const DiversionRequest& request, uint64_t first, uint64_t end) {
  for (uint64_t offset = 0; offset < request.size;) {
    const std::optional<Instruction> instruction = decode(slice(request.code, offset), request.address + offset);
    if (!instruction || (first <= instruction->target && instruction->target < end)) return true;
    offset += instruction->length;
  }
  return false;
}

}  // namespace

std::optional<Diversion> divert(const DiversionRequest& request) {
  Assembly stub(request.stub_address);
  stub.put({0x49, 0xb9}, request.argument);  // movabs $argument, %r9
  stub.put({0xff, 0x25}, int32_t{0});        // jmp *0(%rip)
  stub.put({}, request.handler);
  const uint64_t original = stub.here();

  uint64_t moved = 0;
  while (moved < kJumpSize) {
    const Bytes code = slice(request.code, moved);
    const std::optional<Instruction> instruction = decode(code, request.address + moved);
    if (!instruction) return std::nullopt;
    // A function shorter than the jump lends it the padding that follows.
    if (moved >= request.size && instruction->flow != Flow::kPadding && instruction->flow != Flow::kStop)
      return std::nullopt;
    relocate(stub, code, request.address + moved, *instruction);
    moved += instruction->length;
  }
  stub.branch({kJump}, request.address + moved);

  Assembly patch(request.address);
  patch.branch({kJump}, request.stub_address);
  if (!stub.ok || !patch.ok || request.size == 0 ||
      jumps_between(request, request.address + 1, request.address + kJumpSize))
    return std::nullopt;
  return Diversion{std::move(patch.bytes), std::move(stub.bytes), original};
}

}  // namespace prof::x86_64
