#include "tests/support/step_oracle.h"

#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "core/process/procfs.h"
#include "core/source/thread_capture.h"
#include "core/unwind/unwinder.h"

namespace prof::test {
namespace {

class Stepper {
 public:
  explicit Stepper(pid_t pid) : step_{pid} {}

  void after_step(bool entered_handler, const std::function<void(const Moment&)>& take) {
    const Architecture& cpu = host_architecture();
    const uint64_t sp = capture_.read_registers(step_.pid).value_or(0);
    capture_.read_stack(step_.pid, sp, ThreadCapture::kStackLimit);
    const Snapshot sample = capture_.snapshot();
    step_ = {step_.pid, step_.after, sampled_registers(cpu, sample.registers), entered_handler};
    if (space_.mappings().empty() || follows_system_call(step_.pid, step_.after.get(cpu.program_counter).value_or(0))) {
      space_ = {};
      for (const MappedFile& mapped : executable_mappings(step_.pid)) space_.add(resolve_mapping(mapped, modules_));
    }
    follow_calls(step_, callers_);
    take({space_, step_, StackMemory({sp}, sample.stack, false), callers_});
  }

 private:
  Step step_;
  ModuleTable modules_;
  AddressSpace space_;
  ThreadCapture capture_;
  std::vector<ShadowFrame> callers_;
};

class Judge {
 public:
  void take(const Moment& moment) {
    ++tally.steps;
    check_decoder(moment);
    unwinder_.walk({moment.space}, moment.step.after, moment.stack, walk_);
    const size_t found = walk_.frames.size() - 1;
    const std::span<const ShadowFrame> callers = moment.callers;
    bool is_right = walk_.end == WalkEnd::kWhole ? found == callers.size() : found <= callers.size();
    for (size_t depth = 1; is_right && depth <= found; ++depth)
      is_right = walk_.frames[depth].pc.value == callers[callers.size() - depth].pc;
    if (is_right && walk_.end == WalkEnd::kWhole) return;
    ++(is_right ? tally.incomplete : tally.wrong);
    const Frame& frame = is_right ? walk_.frames.back() : walk_.frames.front();
    show(is_right ? name_of(walk_.end) : "WRONG", frame.mapping, frame.pc);
  }

  StepTally tally;

 private:
  void check_decoder(const Moment& moment) {
    const Step& step = moment.step;
    const ProcessAddress pc{step.before.get(cpu_.program_counter).value_or(0)};
    const Mapping* mapping = moment.space.find(pc);
    if (mapping == nullptr || mapping->elf() == nullptr) return;
    const auto instruction = cpu_.decode(mapping->elf()->bytes_at(mapping->to_elf(pc)), pc.value);
    if (instruction && (instruction->flow != Instruction::Flow::kNext ||
                        step.after.get(cpu_.program_counter) != pc.value + instruction->length)) {
      return;
    }
    // Signing changes the upper bits alone.
    const auto value = [](const Registers& registers, Register reg) { return registers.get(reg).value_or(0) << 25; };
    for (Register reg = 0; reg < kRegisterCount; ++reg) {
      if ((cpu_.general_registers & bit(reg)) == 0) continue;
      const uint64_t added = instruction ? static_cast<uint64_t>(int64_t{instruction->added_to(reg)}) : 0;
      if (instruction && ((added == 0 && instruction->writes(reg)) ||
                          value(step.after, reg) == value(step.before, reg) + (added << 25))) {
        continue;
      }
      ++tally.misread;
      return show("MISREAD", mapping, pc);
    }
  }

  void show(std::string_view what, const Mapping* mapping, ProcessAddress pc) {
    if (mapping == nullptr || mapping->module == nullptr || shown_.size() == 12 || !shown_.insert(pc).second) return;
    tally.examples += fmt::format("{} at {}+{:#x}\n", what, mapping->module->path, mapping->to_elf(pc).value);
  }

  const Architecture& cpu_ = host_architecture();
  Unwinder unwinder_{cpu_};
  Walk walk_;
  std::set<ProcessAddress> shown_;
};

}  // namespace

void step_through(const std::string& program, const std::function<void(const Moment&)>& take) {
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

  Stepper stepper(pid);
  int status = 0;
  for (long passed_on = 0; waitpid(pid, &status, 0) == pid && WIFSTOPPED(status);) {
    const bool entered_handler = std::exchange(passed_on, WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status)) != 0;
    if (passed_on == 0) stepper.after_step(entered_handler, take);
    single_step(pid, passed_on);
  }
  sched_setaffinity(0, sizeof before, &before);
  if (status != 0) throw std::runtime_error(fmt::format("{} ended with status {:#x}", program, status));
}

StepTally step_and_walk(const std::string& program) {
  Judge judge;
  step_through(program, [&](const Moment& moment) { judge.take(moment); });
  return judge.tally;
}

}  // namespace prof::test
