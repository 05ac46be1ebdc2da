#include "core/machine/errand.h"

#include <sys/syscall.h>
#include <sys/user.h>

#include <csignal>
#include <cstring>

namespace prof {
namespace {

constexpr uint64_t kCallSize = 2;

user_regs_struct named(const RegisterFile& file) {
  user_regs_struct all{};
  std::memcpy(&all, file.data(), sizeof all);
  return all;
}

/// What the kernel does on the way back from a call that has been interrupted, if no handler runs.
user_regs_struct wound_back(user_regs_struct all) {
  constexpr int64_t kFirstRestart = -514;
  constexpr int64_t kLastRestart = -512;
  constexpr int64_t kRestartWithRest = -516;
  const auto result = static_cast<int64_t>(all.rax);
  if (static_cast<int64_t>(all.orig_rax) < 0 ||
      (result != kRestartWithRest && (result < kFirstRestart || result > kLastRestart)))
    return all;
  all.rax = result == kRestartWithRest ? SYS_restart_syscall : all.orig_rax;
  all.rip -= kCallSize;
  return all;
}

}  // namespace

bool survives_errand(int32_t /*tid*/) { return true; }

// None of these instructions changes the flags.
std::optional<std::vector<uint8_t>> errand_code(const RegisterFile& saved, uint64_t address) {
  std::vector<uint8_t> code;
  const auto put = [&](std::initializer_list<uint8_t> opcode, uint64_t operand = 0, int size = 0) {
    code.insert(code.end(), opcode);
    for (int byte = 0; byte < size; ++byte) code.push_back(static_cast<uint8_t>(operand >> 8 * byte));
  };
  put({0x0f, 0x05});  // syscall
  for (uint64_t offset = 0; offset < 4 * sizeof(int); offset += sizeof(int)) {
    put({0xb8}, SYS_close, 4);     // mov $close, %eax
    put({0x8b, 0x7b}, offset, 1);  // mov offset(%rbx), %edi
    put({0x0f, 0x05});
  }
  put({0xb8}, SYS_rt_sigprocmask, 4);
  put({0xbf}, SIG_SETMASK, 4);                       // %edi
  put({0x48, 0xbe}, address - sizeof(uint64_t), 8);  // %rsi
  put({0xba}, 0, 4);                                 // %edx
  put({0x41, 0xba}, sizeof(uint64_t), 4);            // %r10d
  put({0x0f, 0x05});
  const user_regs_struct all = wound_back(named(saved));
  const std::initializer_list<std::pair<int, uint64_t>> changed = {
      {0, all.rax}, {1, all.rcx}, {2, all.rdx}, {3, all.rbx},  {6, all.rsi},
      {7, all.rdi}, {8, all.r8},  {9, all.r9},  {10, all.r10}, {11, all.r11}};
  for (const auto& [reg, value] : changed)
    put({static_cast<uint8_t>(0x48 + reg / 8), static_cast<uint8_t>(0xb8 + reg % 8)}, value, 8);  // movabs
  put({0xff, 0x25, 0, 0, 0, 0}, all.rip, 8);                                                      // jmp *0(%rip)
  return code;
}

RegisterFile errand_registers(RegisterFile saved, uint64_t address, const std::optional<SystemCall>& call,
                              uint64_t descriptors) {
  user_regs_struct all = named(saved);
  const auto [first, second, third, fourth, fifth, sixth] = call.value_or(SystemCall{}).arguments;
  all.orig_rax = UINT64_MAX;  // So that the kernel restarts nothing.
  all.rip = address + (call ? 0 : kCallSize);
  all.rax = call ? static_cast<uint64_t>(call->number) : 0;
  all.rdi = first;
  all.rsi = second;
  all.rdx = third;
  all.r10 = fourth;
  all.r8 = fifth;
  all.r9 = sixth;
  all.rbx = descriptors;
  std::memcpy(saved.data(), &all, sizeof all);
  return saved;
}

int64_t result_of_call(const RegisterFile& registers) { return static_cast<int64_t>(named(registers).rax); }

}  // namespace prof
