#include "tests/support/step_oracle.h"

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "core/process/procfs.h"
#include "core/unwind/unwinder.h"

namespace prof::test {
namespace {

/// A caller, and the highest stack pointer at which it is still one.
struct ShadowFrame {
  uint64_t pc = 0;
  uint64_t top = 0;
};

Registers to_registers(const user_regs_struct& r) {
  const std::array<uint64_t, 17> by_number = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                                              r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
  Registers registers;
  for (size_t reg = 0; reg < by_number.size(); ++reg) registers.set(static_cast<Register>(reg), by_number[reg]);
  return registers;
}

class Oracle {
 public:
  explicit Oracle(pid_t pid) : pid_(pid) {}

  void after_step(bool entered_handler) {
    user_regs_struct now{};
    ptrace(PTRACE_GETREGS, pid_, nullptr, &now);
    if (now.orig_rax != UINT64_MAX) read_mappings();  // That was a system call.
    const Bytes stack = Bytes(stack_).first(read_process_memory(pid_, {now.rsp}, stack_));
    update_shadow(now, ByteReader(stack).u64(), entered_handler);
    before_ = now;
    unwinder_.walk({space_}, to_registers(now), StackMemory({now.rsp}, stack, false), walk_);
    judge();
  }

  const StepTally& tally() const { return tally_; }

 private:
  void read_mappings() {
    space_ = {};
    for (const MappedFile& mapped : executable_mappings(pid_)) space_.add(resolve_mapping(mapped, modules_));
  }

  // A call is known by what it does, so that no decoder has to be trusted either: it pushes the address of the next
  // instruction, and goes somewhere else.
  void update_shadow(const user_regs_struct& now, uint64_t pushed, bool entered_handler) {
    constexpr uint64_t kLongestInstruction = 15;
    while (!shadow_.empty() && now.rsp > shadow_.back().top) shadow_.pop_back();
    if (entered_handler) shadow_.push_back({before_.rip, now.rsp + 8});
    const bool went_on = now.rip - before_.rip - 1 < kLongestInstruction && now.rip <= pushed;
    const bool called = now.rsp == before_.rsp - 8 && pushed - before_.rip - 1 < kLongestInstruction && !went_on;
    if (entered_handler || called) shadow_.push_back({pushed, now.rsp});
  }

  void judge() {
    ++tally_.steps;
    const size_t callers = walk_.frames.size() - 1;
    bool is_right = walk_.end == WalkEnd::kWhole ? callers == shadow_.size() : callers <= shadow_.size();
    for (size_t depth = 1; is_right && depth <= callers; ++depth) {
      is_right = walk_.frames[depth].pc.value == shadow_[shadow_.size() - depth].pc;
    }
    if (is_right && walk_.end == WalkEnd::kWhole) return;
    ++(is_right ? tally_.incomplete : tally_.wrong);
    const Frame& frame = is_right ? walk_.frames.back() : walk_.frames.front();
    if (frame.mapping == nullptr || frame.mapping->module == nullptr || shown_.size() == 12 ||
        !shown_.insert(frame.pc).second)
      return;
    tally_.examples += fmt::format("{} at {}+{:#x}\n", is_right ? name_of(walk_.end) : "WRONG",
                                   frame.mapping->module->path, frame.mapping->to_elf(frame.pc).value);
  }

  pid_t pid_;
  ModuleTable modules_;
  AddressSpace space_;
  Unwinder unwinder_{host_architecture()};
  std::vector<uint8_t> stack_ = std::vector<uint8_t>(256 << 10);
  std::vector<ShadowFrame> shadow_;
  user_regs_struct before_{};
  Walk walk_;
  StepTally tally_;
  std::set<ProcessAddress> shown_;
};

}  // namespace

StepTally step_and_walk(const std::string& program) {
  const pid_t pid = fork();
  if (pid == 0) {
    ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
    execle(program.c_str(), program.c_str(), nullptr, std::array<char*, 1>{}.data());
    _exit(127);
  }
  // Two processes that take turns run much faster on one CPU.
  cpu_set_t before;
  cpu_set_t one;
  sched_getaffinity(0, sizeof before, &before);
  CPU_ZERO(&one);
  CPU_SET(static_cast<size_t>(sched_getcpu()), &one);
  for (const pid_t each : {pid, 0}) sched_setaffinity(each, sizeof one, &one);

  Oracle oracle(pid);
  int status = 0;
  for (long passed_on = 0; waitpid(pid, &status, 0) == pid && WIFSTOPPED(status);) {
    const bool entered_handler = std::exchange(passed_on, WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status)) != 0;
    if (passed_on == 0) oracle.after_step(entered_handler);
    ptrace(PTRACE_SINGLESTEP, pid, nullptr, passed_on);
  }
  sched_setaffinity(0, sizeof before, &before);
  if (status != 0) throw std::runtime_error(fmt::format("{} ended with status {:#x}", program, status));
  return oracle.tally();
}

}  // namespace prof::test
