// The kernel has wound an interrupted call back before it stops the thread, so the saved registers need no change.
#include "core/machine/errand.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <csignal>

namespace prof {
namespace {

constexpr size_t kNumberRegister = 8;
constexpr uint32_t kDescriptorsRegister = 19;
constexpr size_t kPc = 32;
constexpr size_t kState = 33;
constexpr uint32_t kSvc = 0xd4000001;

}  // namespace

// A system call clears the upper parts of the scalable vectors, and leaves their streaming mode.
bool survives_errand(int32_t tid) {
  constexpr int kStreamingVectors = 0x40b;  // NT_ARM_SSVE, which older headers lack.
  return std::ranges::none_of(std::array{NT_ARM_SVE, kStreamingVectors}, [&](int set) {
    constexpr size_t kFlags = 6;
    std::array<uint16_t, 8> header{};
    iovec place{header.data(), sizeof header};
    return ptrace(PTRACE_GETREGSET, tid, set, &place) == 0 && (header[kFlags] & 1) != 0;
  });
}

// No register is free for an indirect jump at the end.
std::optional<std::vector<uint8_t>> errand_code(const RegisterFile& saved, uint64_t address) {
  std::vector<uint8_t> code;
  const auto put = [&](uint64_t word) {
    for (int shift = 0; shift < 32; shift += 8) code.push_back(static_cast<uint8_t>(word >> shift));
  };
  const auto set = [&](uint64_t reg, uint64_t value) { put(0xd2800000 | value << 5 | reg); };  // movz
  put(kSvc);
  for (uint32_t index = 0; index < 4; ++index) {
    set(kNumberRegister, SYS_close);
    put(0xb9400000 | index << 10 | kDescriptorsRegister << 5);  // ldr w0, [x19, #4 * index]
    put(kSvc);
  }
  put(0x10000001 | ((0 - code.size() - sizeof(uint64_t)) >> 2 & 0x7ffff) << 5);  // adr x1, the mask
  set(kNumberRegister, SYS_rt_sigprocmask);
  set(0, SIG_SETMASK);
  set(2, 0);
  set(3, sizeof(uint64_t));
  put(kSvc);
  constexpr std::array<uint64_t, 8> kChanged = {0, 1, 2, 3, 4, 5, kNumberRegister, kDescriptorsRegister};
  const uint64_t values = (code.size() + 4 * (kChanged.size() + 1) + 7) / 8 * 8;
  for (size_t index = 0; index < kChanged.size(); ++index)
    put(0x58000000 | (values + 8 * index - code.size()) >> 2 << 5 | kChanged[index]);  // ldr, of a literal
  constexpr uint64_t kReach = 128 << 20;
  const uint64_t distance = saved[kPc] - address - code.size();
  if (distance + kReach >= 2 * kReach) return std::nullopt;
  put(0x14000000 | (distance >> 2 & 0x03ffffff));  // b
  code.resize(values);
  for (const uint64_t reg : kChanged) {
    put(saved[reg]);
    put(saved[reg] >> 32);
  }
  return code;
}

RegisterFile errand_registers(RegisterFile saved, uint64_t address, const std::optional<SystemCall>& call,
                              uint64_t descriptors) {
  constexpr uint64_t kBranchType = 3 << 10;  // Set just after an indirect branch, when only a landing pad may follow.
  saved[kState] &= ~kBranchType;
  saved[kPc] = address + (call ? 0 : sizeof kSvc);
  saved[kDescriptorsRegister] = descriptors;
  if (!call) return saved;
  std::ranges::copy(call->arguments, saved.begin());
  saved[kNumberRegister] = static_cast<uint64_t>(call->number);
  return saved;
}

int64_t result_of_call(const RegisterFile& registers) { return static_cast<int64_t>(registers[0]); }

}  // namespace prof
