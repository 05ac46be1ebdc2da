#include "tests/support/shadow_stack.h"

#include <sys/ptrace.h>
#include <sys/user.h>

#include "core/machine/x86_64/x86_64.h"

namespace prof::test {

// A call pushes the address of the next instruction, and goes somewhere else.
void follow_calls(const Step& step, std::vector<ShadowFrame>& callers) {
  constexpr uint64_t kLongestInstruction = 15;
  const uint64_t from = step.before.get(x86_64::kRip).value_or(0);
  const uint64_t pc = step.after.get(x86_64::kRip).value_or(0);
  const uint64_t sp = step.after.get(x86_64::kRsp).value_or(0);
  const auto pushed = static_cast<uint64_t>(ptrace(PTRACE_PEEKDATA, step.pid, sp, nullptr));
  while (!callers.empty() && sp > callers.back().sp) callers.pop_back();
  if (step.entered_handler) callers.push_back({from, sp + 8});
  const bool went_on = pc - from - 1 < kLongestInstruction && pc <= pushed;
  const bool called = step.before.get(x86_64::kRsp) == sp + 8 && pushed - from - 1 < kLongestInstruction && !went_on;
  if (step.entered_handler || called) callers.push_back({pushed, sp});
}

bool follows_system_call(int32_t pid, uint64_t /*pc*/) {
  return ptrace(PTRACE_PEEKUSER, pid, offsetof(user_regs_struct, orig_rax), nullptr) != -1;
}

void single_step(int32_t pid, long signal) { ptrace(PTRACE_SINGLESTEP, pid, nullptr, signal); }

}  // namespace prof::test
