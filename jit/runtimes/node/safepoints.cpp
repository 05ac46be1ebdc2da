#include "jit/runtimes/node/safepoints.h"

namespace prof::node {
namespace {

/// The frames at a point are described by a program. These are its opcodes.
enum RestoringOpcode : uint8_t {
  kLastInterpretedFrame = 1,
  kLastJavaScriptFrame = 3,
  kFirstBegin = 14,
  kLastBegin = 15,
  kRepeat = 44,  ///< As many steps as in an earlier program. Higher opcodes have that count in them.
};
constexpr std::string_view kOperandCounts = "643321343331003311101111111111111111101111121";
static_assert(kOperandCounts.size() == kRepeat + 1);

struct RestoringStep {
  uint8_t opcode = 0;
  std::array<uint64_t, 3> operands{};  ///< The first of them.

  int32_t signed_operand(size_t index) const {
    const auto size = static_cast<int32_t>(operands.at(index) >> 1 & INT32_MAX);
    return (operands.at(index) & 1) == 0 ? size : -size;
  }
  bool begins() const { return opcode == kFirstBegin || opcode == kLastBegin; }
};

RestoringStep take_step(ByteReader& program) {
  RestoringStep step{program.u8()};
  if (step.opcode > kRepeat) return {kRepeat, {step.opcode - kOperandCounts.size()}};
  const auto count = static_cast<size_t>(kOperandCounts[step.opcode] - '0');
  for (size_t index = 0; index < count; ++index) {
    const uint64_t operand = program.uleb128();
    if (index < step.operands.size()) step.operands.at(index) = operand;
  }
  return step;
}

std::vector<uint8_t> program_at(const Objects& objects, Tagged programs, uint64_t start) {
  constexpr uint64_t kLongest = 2048;
  const uint64_t length = objects.length_of(programs);
  if (start >= length) return {};
  return objects.memory()
      .bytes(programs - kObjectTag + kArrayContent + start, std::min(kLongest, length - start))
      .value_or(std::vector<uint8_t>{});
}

}  // namespace

std::vector<Safepoint> read_safepoints(RemoteMemory& memory, ProcessAddress address) {
  struct Header {
    uint32_t stack_slots, count, format, tagged_slots;
  };
  constexpr uint32_t kMost = 64 << 10;
  const Header header = memory.get<Header>(address.value).value_or(Header{});
  const auto width_at = [&](int lowest_bit) -> size_t { return header.format >> lowest_bit & 7; };
  const size_t offset_width = width_at(4);
  const size_t point_width = width_at(7);
  // An entry goes on with the offset of a trampoline, a count of slots, and a set of registers.
  const size_t entry_size = offset_width + point_width + offset_width + 1 + width_at(1);
  const bool has_points = (header.format & 1) != 0;
  const auto entries = has_points && header.count <= kMost
                           ? memory.bytes(address.value + sizeof header, header.count * entry_size)
                           : std::nullopt;
  std::vector<Safepoint> safepoints;
  for (size_t start = 0; entries && start < entries->size(); start += entry_size) {
    const auto number = [&](size_t offset, size_t width) {
      uint32_t value = 0;
      std::memcpy(&value, &(*entries)[start + offset], std::min(width, sizeof value));
      return value;
    };
    if (const uint32_t point = number(offset_width, point_width))
      safepoints.push_back({number(0, offset_width), point - 1});
  }
  std::ranges::sort(safepoints, {}, &Safepoint::return_offset);
  return safepoints;
}

std::vector<RestoredFrame> frames_restored_at(const Objects& objects, Tagged deoptimization_data, uint32_t point) {
  constexpr uint64_t kFirstProgramStart = 13;
  constexpr uint64_t kElementsForPoint = 3;
  const Tagged programs = objects.element(deoptimization_data, 0);
  const uint64_t start = objects.element(deoptimization_data, kFirstProgramStart + kElementsForPoint * point) >> 32;
  const std::vector<uint8_t> own_bytes = program_at(objects, programs, start);
  ByteReader own(own_bytes);
  const RestoringStep begin = take_step(own);
  if (!begin.begins()) return {};
  const uint64_t distance = begin.operands[0];
  const std::vector<uint8_t> earlier_bytes =
      distance == 0 ? std::vector<uint8_t>{} : program_at(objects, programs, start - distance);
  ByteReader earlier(earlier_bytes);
  take_step(earlier);

  std::vector<RestoredFrame> frames;
  uint64_t repeats = 0;
  for (int32_t left = begin.signed_operand(2); left > 0;) {
    RestoringStep step = repeats == 0 ? take_step(own) : RestoringStep{};
    if (step.opcode == kRepeat) repeats = step.operands[0];
    const RestoringStep counterpart = take_step(earlier);
    if (repeats > 0) {
      if (!earlier.ok()) return {};
      step = counterpart;
      --repeats;
    }
    if (!own.ok() || step.begins()) return {};
    if (step.opcode <= kLastJavaScriptFrame) --left;
    if (step.opcode <= kLastInterpretedFrame)
      frames.push_back({step.signed_operand(0), static_cast<uint32_t>(step.signed_operand(1))});
  }
  return frames;
}

}  // namespace prof::node
