#include "core/unwind/analysis/code_explorer.h"

#include <absl/container/flat_hash_set.h>

#include <deque>

namespace prof {

bool explore(const Architecture& architecture, CodeReader code, uint64_t start,
             absl::FunctionRef<bool(uint64_t address, const Instruction&)> visit) {
  constexpr size_t kMostExplored = 3000;
  bool saw_all = true;
  absl::flat_hash_set<uint64_t> seen;
  for (std::deque<uint64_t> pending{start}; !pending.empty(); pending.pop_front()) {
    const uint64_t address = pending.front();
    if (!seen.insert(address).second) continue;
    if (seen.size() > kMostExplored) return false;
    const Bytes bytes = code(address);
    const std::optional<Instruction> instruction = architecture.decode(bytes, address);
    if (bytes.empty()) saw_all = false;
    if (!instruction || !visit(address, *instruction)) continue;
    if (instruction->flow == Instruction::Flow::kComputedJump) saw_all = false;
    if (instruction->flow == Instruction::Flow::kBranch || instruction->flow == Instruction::Flow::kJump)
      pending.push_back(instruction->target);
    if (instruction->goes_on()) pending.push_back(address + instruction->length);
  }
  return saw_all;
}

}  // namespace prof
