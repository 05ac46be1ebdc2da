#include "core/unwind/link_register.h"

#include <absl/container/flat_hash_set.h>

#include <deque>

namespace prof {
namespace {

using Flow = Instruction::Flow;

enum class Reach : uint8_t {
  kEverything,
  kPart,  ///< Some way on could not be followed.
};

/// Shows `visit` each instruction that can run from `start` on, nearest first. A path ends where it returns false.
Reach explore(const Architecture& architecture, CodeReader code, uint64_t start,
              absl::FunctionRef<bool(uint64_t address, const Instruction&)> visit) {
  constexpr size_t kMostInstructions = 3000;
  Reach reach = Reach::kEverything;
  absl::flat_hash_set<uint64_t> seen;
  for (std::deque<uint64_t> pending{start}; !pending.empty(); pending.pop_front()) {
    const uint64_t address = pending.front();
    if (!seen.insert(address).second) continue;
    if (seen.size() > kMostInstructions) return Reach::kPart;
    const Bytes bytes = code(address);
    const std::optional<Instruction> instruction = architecture.decode(bytes, address);
    if (bytes.empty()) reach = Reach::kPart;
    if (!instruction || !visit(address, *instruction)) continue;
    if (instruction->flow == Flow::kComputedJump) reach = Reach::kPart;
    if (instruction->flow == Flow::kBranch || instruction->flow == Flow::kJump) pending.push_back(instruction->target);
    if (instruction->goes_on()) pending.push_back(address + instruction->length);
  }
  return reach;
}

}  // namespace

// A call proves nothing: a function with no frame may call one that never returns.
LinkUse link_use_ahead(const Architecture& architecture, CodeReader code, uint64_t pc) {
  const Register link = architecture.return_address;
  const Register top = architecture.stack_pointer;
  LinkUse use = LinkUse::kUnknown;
  explore(architecture, code, pc, [&](uint64_t /*address*/, const Instruction& instruction) {
    const bool builds_frame = instruction.has(Effect::Kind::kStore, link, top) ||
                              instruction.has(Effect::Kind::kCopy, architecture.frame_pointer, top);
    if (use == LinkUse::kUnknown && builds_frame) use = LinkUse::kReturnAddress;
    if (use == LinkUse::kUnknown && instruction.has(Effect::Kind::kLoad, link, top)) use = LinkUse::kStale;
    return use == LinkUse::kUnknown && !instruction.writes(link);
  });
  return use;
}

LinkUse link_use_behind(const Architecture& architecture, CodeReader code, uint64_t pc, uint64_t link) {
  bool is_reached = false;
  const Reach reach = explore(architecture, code, link, [&](uint64_t address, const Instruction& instruction) {
    is_reached |= pc - address < instruction.length;
    // Past the next call or epilogue, the register would hold something else.
    return !is_reached && !instruction.writes(architecture.return_address);
  });
  if (is_reached) return LinkUse::kStale;
  return reach == Reach::kEverything ? LinkUse::kReturnAddress : LinkUse::kUnknown;
}

std::optional<Rule> rule_from_prologue(const Architecture& architecture, CodeReader code, uint64_t return_address) {
  constexpr uint64_t kLongestWayBack = 16 << 10;
  constexpr uint64_t kInstructionSize = 4;
  constexpr int kMostPrologues = 4;  // Each branch of a function may have its own.
  const Register top = architecture.stack_pointer;
  bool is_reached = false;
  int tried = architecture.has_link_register() ? 0 : kMostPrologues;
  for (uint64_t back = kInstructionSize; back < kLongestWayBack && !is_reached && tried < kMostPrologues;
       back += kInstructionSize) {
    const auto found = architecture.decode(code(return_address - back), return_address - back);
    if (!found || !found->has(Effect::Kind::kCopy, architecture.frame_pointer, top)) continue;
    ++tried;
    // A path that saves the link register has run on past a call that never returns, into the next function.
    explore(architecture, code, return_address - back + found->length, [&](uint64_t address, const Instruction& next) {
      is_reached |= address + next.length == return_address;
      return !is_reached && !next.writes(architecture.frame_pointer) &&
             !next.has(Effect::Kind::kStore, architecture.return_address, top);
    });
  }
  if (!is_reached) return std::nullopt;
  Rule rule = frame_record_rule(architecture);
  rule.origin = Rule::Origin::kInstructions;
  return rule;
}

}  // namespace prof
