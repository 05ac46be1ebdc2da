#include "core/heap/inject/seccomp.h"

#include <gtest/gtest.h>
#include <linux/seccomp.h>

#include <cstddef>

namespace prof {
namespace {

constexpr uint32_t kOurs = 0xc000003e;

sock_filter load(size_t offset) { return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset)); }
sock_filter give(uint32_t action) { return BPF_STMT(BPF_RET | BPF_K, action); }
sock_filter unless(uint16_t test, uint32_t value, uint8_t skipped) {
  return {static_cast<uint16_t>(BPF_JMP | test | BPF_K), 0, skipped, value};
}

TEST(Seccomp, VerdictFollowsTheNumberAndIsTheWorstForAnyArguments) {
  const SeccompFilter filter = {load(offsetof(seccomp_data, arch)),
                                unless(BPF_JEQ, kOurs, 9),
                                load(offsetof(seccomp_data, nr)),
                                unless(BPF_JEQ, 1, 1),
                                give(SECCOMP_RET_ERRNO | 1),
                                unless(BPF_JEQ, 2, 3),
                                load(offsetof(seccomp_data, args)),
                                unless(BPF_JSET, 4, 2),
                                give(SECCOMP_RET_TRAP),
                                unless(BPF_JGE, 100, 0),
                                give(SECCOMP_RET_ALLOW),
                                give(SECCOMP_RET_KILL_PROCESS)};
  EXPECT_EQ(judge_call(filter, kOurs, 0), CallVerdict::kAllowed);
  EXPECT_EQ(judge_call(filter, kOurs, 1), CallVerdict::kMayFail);
  EXPECT_EQ(judge_call(filter, kOurs, 2), CallVerdict::kMayHarm);
  EXPECT_EQ(judge_call(filter, kOurs + 1, 0), CallVerdict::kMayHarm);
}

TEST(Seccomp, FilterThatEndsInNoVerdictOrComputesItFromAnArgumentMayHarm) {
  EXPECT_EQ(judge_call(SeccompFilter{}, kOurs, 0), CallVerdict::kMayHarm);
  EXPECT_EQ(judge_call(SeccompFilter{BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX), give(SECCOMP_RET_ALLOW)}, kOurs, 0),
            CallVerdict::kMayHarm);
  const sock_filter give_loaded = BPF_STMT(BPF_RET | BPF_A, 0);
  EXPECT_EQ(judge_call(SeccompFilter{load(offsetof(seccomp_data, args)), give_loaded}, kOurs, 0),
            CallVerdict::kMayHarm);
  EXPECT_EQ(judge_call(SeccompFilter{BPF_STMT(BPF_LD | BPF_IMM, SECCOMP_RET_ALLOW), give_loaded}, kOurs, 0),
            CallVerdict::kAllowed);
}

}  // namespace
}  // namespace prof
