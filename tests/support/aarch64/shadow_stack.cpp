#include "tests/support/shadow_stack.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <cstring>

#include "core/machine/aarch64/aarch64.h"

namespace prof::test {
namespace {

using namespace aarch64;

uint64_t peek(int32_t pid, uint64_t address) {
  return static_cast<uint64_t>(ptrace(PTRACE_PEEKDATA, pid, address, nullptr));
}

Word instruction_at(int32_t pid, uint64_t address) { return {static_cast<uint32_t>(peek(pid, address))}; }

}  // namespace

// A call goes somewhere else, with the address of the next instruction in the link register.
void follow_calls(const Step& step, std::vector<ShadowFrame>& callers) {
  const uint64_t from = step.before.get(kPc).value_or(0);
  const uint64_t pc = step.after.get(kPc).value_or(0);
  const uint64_t sp = step.after.get(kSp).value_or(0);
  const uint64_t link = step.after.get(kLr).value_or(0);
  if (step.entered_handler) {
    callers.insert(callers.end(), {{from, step.before.get(kSp).value_or(0)}, {link, sp}});
  } else if (!callers.empty() && pc == callers.back().pc && sp == callers.back().sp) {
    callers.pop_back();
  } else if (link == from + kInstructionSize && pc != link) {
    callers.push_back({link, sp});
  }
}

bool follows_system_call(int32_t pid, uint64_t pc) {
  return instruction_at(pid, pc - kInstructionSize).bits == 0xd4000001;
}

// Every stop breaks the reservation that an exclusive store needs, so its loop would never end. There is one thread, so
// the store is simply made for it.
void single_step(int32_t pid, long signal) {
  user_regs_struct all{};
  iovec place{&all, sizeof all};
  ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &place);
  const Word next = instruction_at(pid, all.pc);
  if (signal == 0 && next.is(0x3fe00000, 0x08000000)) {
    const uint64_t address = next.reg(5) == kSp ? all.sp : all.regs[next.reg(5)];
    const uint64_t value = next.reg(0) == 31 ? 0 : all.regs[next.reg(0)];
    uint64_t word = peek(pid, address);
    std::memcpy(&word, &value, size_t{1} << next.field(30, 2));
    ptrace(PTRACE_POKEDATA, pid, address, word);
    all.regs[next.reg(16)] = 0;
    all.pc += kInstructionSize;
    ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &place);
  }
  ptrace(PTRACE_SINGLESTEP, pid, nullptr, signal);
}

}  // namespace prof::test
