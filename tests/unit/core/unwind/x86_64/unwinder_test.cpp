// Odd frames and wrong CFI on x86-64.
#include <gtest/gtest.h>

#include <random>

#include "core/machine/x86_64/x86_64.h"
#include "tests/support/assembled.h"

namespace prof::test {
namespace {

using namespace x86_64;

/// _start calls `outer`, which keeps a frame pointer and calls `subject`. `leaf` is there to be called.
constexpr std::string_view kCallers = R"(
  
  function _start; .cfi_startproc; .cfi_undefined rip; call outer; in_start: hlt; .cfi_endproc; end _start
  function outer; .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; mov %rsp, %rbp
    .cfi_def_cfa_register rbp; call subject; in_outer: leave; .cfi_def_cfa rsp, 8; ret; .cfi_endproc; end outer
  function leaf; .cfi_startproc; ret; .cfi_endproc; end leaf
)";

class Unwinding : public testing::Test, public Assembled {
 protected:
  Unwinding() : Assembled(architecture(), "x86_64-linux-gnu-", kCallers) {}

  /// Where `outer`'s frame record is, if `subject` has `words` below its return address.
  static uint64_t outer_frame(size_t words) { return kTop + 8 * (words + 1); }

  /// Walks from `label` over `stack`, followed by the frames of `outer` and `_start`. Gives the labels that it found.
  std::string walk(const std::string& label, std::vector<uint64_t> stack,
                   const std::map<Register, uint64_t>& values = {}) {
    Registers registers;
    registers.set(kRbp, outer_frame(stack.size()));
    registers.set(kRsp, kTop);
    registers.set(kRip, at(label));
    for (const auto& [reg, value] : values) registers.set(reg, value);
    stack.insert(stack.end(), {at("in_outer"), 0, at("in_start")});
    return walk_from(registers, stack);
  }

  static constexpr const char* kWhole = "outer start whole";
};

TEST_F(Unwinding, RegisterThatAnEpilogueHasPoppedIsAlreadyRestored) {
  assemble(
      "subject: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; pop %rbp;"
      ".cfi_def_cfa_offset 8; here: ret; .cfi_endproc");
  EXPECT_EQ(walk("here", {}), kWhole);
}

TEST_F(Unwinding, CfaInARegisterThatACalleeSavedOrNeverTouched) {
  assemble(
      "subject: .cfi_startproc; mov %rsp, %rbx; .cfi_def_cfa_register rbx; call saver; in_subject: ret; .cfi_endproc\n"
      "saver: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; .cfi_offset rbx, -16; here: ret; .cfi_endproc");
  EXPECT_EQ(walk("here", {kTop + 32, at("in_subject"), 0, 0}, {{kRbx, 1}}), "subject outer start whole");
  EXPECT_EQ(walk("leaf", {at("in_subject"), 0}, {{kRbx, kTop + 16}}), "subject outer start whole");
}

TEST_F(Unwinding, ReturnAddressInARegister) {
  assemble(
      "subject: .cfi_startproc; pop %rdi; .cfi_def_cfa_offset 0; .cfi_register rip, rdi; here: jmp *%rdi; "
      ".cfi_endproc");
  EXPECT_EQ(walk("here", {0, at("in_start")}, {{kRdi, at("in_outer")}, {kRbp, kTop}}), kWhole);
}

TEST_F(Unwinding, RowsAfterRestoreStateAreNotConfusedWithEarlierOnes) {
  assemble(
      "subject: .cfi_startproc; push %rax; .cfi_def_cfa_offset 16; je here_late; .cfi_remember_state; pop %rax;"
      ".cfi_def_cfa_offset 8; here_early: ret; .cfi_restore_state; here_late: ud2; .cfi_endproc");
  EXPECT_EQ(walk("here_late", {0}), kWhole);
  EXPECT_EQ(walk("here_early", {}), kWhole);
}

// libdw makes its last row look like the whole function.
TEST_F(Unwinding, StateThatIsRememberedAtTheEntryDoesNotHideTheRowsBeforeItsReturn) {
  assemble(
      "subject: .cfi_startproc; .cfi_remember_state; mov (%rsp), %rax; .cfi_register rip, rax; here_early: nop;"
      ".cfi_restore_state; nop; here_late: ret; .cfi_endproc");
  EXPECT_EQ(walk("here_late", {}), kWhole);
  EXPECT_EQ(walk("here_early", {at("in_start")}, {{kRax, at("in_outer")}, {kRbp, kTop + 16}}), kWhole);
}

TEST_F(Unwinding, CfiThatMakesNoProgressEnds) {
  assemble(
      "subject: .cfi_startproc; .cfi_def_cfa_offset 0; .cfi_offset rip, 0; call leaf; in_subject: ud2; .cfi_endproc");
  EXPECT_EQ(walk("leaf", {at("in_subject"), at("in_subject")}), "subject bad-unwind-info");
}

TEST_F(Unwinding, EndOfTheSnapshotIsSaid) {
  assemble("subject: .cfi_startproc; here: ret; .cfi_endproc");
  snapshot_limit = 16;
  EXPECT_EQ(walk("here", {}), "outer snapshot-ended");
}

TEST_F(Unwinding, FramePointerIsFollowedOnlyIfTheFrameIsSetUp) {
  // Nothing calls `hidden`, and it never returns, so its instructions tell nothing.
  assemble("subject: ret; hidden: here: jmp *%rax", false);
  EXPECT_EQ(walk("here", {5, 6, outer_frame(3)}, {{kRbp, kTop + 16}}), kWhole);
  EXPECT_EQ(walk("here", {5, 6}), "no-unwind-info");  // To follow rbp here would skip `outer`.
}

TEST_F(Unwinding, FramelessLeafWithoutCfiKeepsItsCaller) {
  assemble("function subject; here: jmp *%rax; end subject");
  EXPECT_EQ(walk("here", {}), kWhole);
}

TEST_F(Unwinding, DeadCodeAfterATailCallIsNoCaseOfASwitch) {
  assemble(
      "function subject; push %rbp; mov %rsp, %rbp; sub $8, %rsp; je here; leave; jmp *%rcx; jmp here;"
      "here: ud2; end subject");
  // The stale return address keeps the frame pointer from being followed blindly.
  EXPECT_EQ(walk("here", {at("in_start"), outer_frame(2)}, {{kRbp, kTop + 8}}), kWhole);
}

TEST_F(Unwinding, CallThatNeverReturnsDoesNotLeadIntoTheNextFunction) {
  assemble("subject: push %rax; call leaf; in_subject: nop; next: ret; other: call leaf; in_other: ret", false);
  EXPECT_EQ(walk("leaf", {at("in_subject"), at("in_other")}), "subject no-unwind-info");
}

TEST_F(Unwinding, EmptyCfiIsCorrectedBeforeAStaleReturnAddressIsBelieved) {
  assemble("subject: .cfi_startproc; sub $16, %rsp; here: add $16, %rsp; ret; .cfi_endproc");
  EXPECT_EQ(walk("here", {at("in_outer"), 0}), kWhole);
  EXPECT_EQ(result.frames[1].sp, kTop + 24);
}

TEST_F(Unwinding, CfiThatMissesAnAdjustmentIsCorrected) {
  assemble(
      "subject: .cfi_startproc; push %rbx; .cfi_adjust_cfa_offset 8; sub $16, %rsp; call leaf;"
      "in_subject: add $16, %rsp; pop %rbx; .cfi_adjust_cfa_offset -8; ret; .cfi_endproc");
  EXPECT_EQ(walk("leaf", {at("in_subject"), 0, 0, 5}), "subject outer start whole");
}

TEST_F(Unwinding, CfaKeptBelowTheStackPointerNeedsProof) {
  const std::string body = ".cfi_escape 0x0f, 3, 0x77, 0x78, 0x06; ";  // CFA = [rsp - 8]
  assemble("subject: .cfi_startproc; lea 8(%rsp), %rax; and $-64, %rsp; mov %rax, -8(%rsp);" + body +
           "here_proven: xor %eax, %eax; here_lost: jmp here_lost; .cfi_endproc");
  EXPECT_EQ(walk("here_proven", {0, 0}, {{kRax, kTop + 24}}), kWhole);
  EXPECT_EQ(walk("here_lost", {0, 0}), "below-stack");
  EXPECT_EQ(walk("here_lost", {0, kTop + 16}), kWhole);
  EXPECT_EQ(walk("here_lost", {kTop + 8, at("in_outer"), kTop + 24}), "below-stack");  // One of the two is stale.
}

TEST_F(Unwinding, StaleReturnAddressDoesNotVetoAFrameThatItsPrologueProves) {
  assemble(
      "subject: push %rbp; mov %rsp, %rbp; sub $16, %rsp; here: jmp here\n"
      "stale: call leaf; in_stale: ud2");
  make_anonymous();
  EXPECT_EQ(walk("here", {0, at("in_stale"), outer_frame(3)}, {{kRbp, kTop + 16}}), "outer start unknown-code");
}

TEST_F(Unwinding, GeneratedDispatchStubKeepsItsCaller) {
  assemble("subject: mov 8(%rsi), %rax; here: mov 64(%rax), %rbx; jmp *32(%rbx)");
  make_anonymous();
  EXPECT_EQ(walk("here", {}), "outer start unknown-code");
}

TEST_F(Unwinding, StubThatMovesItsArgumentsIsNotSpoiltByItsDeadCode) {
  assemble(
      "function subject; here: test %rbx, %rbx; jle 1f; sub %rbx, %rsp; jne 1f; push %rbp; mov %rsp, %rbp; call leaf;"
      "int3; mov %rbp, %rsp; pop %rbp; 1: here_late: jmp *%rcx; end subject");
  EXPECT_EQ(walk("here", {}), kWhole);
  EXPECT_EQ(walk("here_late", {}), kWhole);
}

TEST_F(Unwinding, ReturnToAPushedAddressIsAJump) {
  assemble("function subject; here: sub $8, %rsp; jne 1f; push %rcx; ret; 1: add $8, %rsp; ret; end subject");
  EXPECT_EQ(walk("here", {}), kWhole);
}

TEST_F(Unwinding, RandomStacksNeverYieldAFrameOutsideTheCode) {
  assemble("function subject; sub $24, %rsp; call leaf; in_subject: add $24, %rsp; ret; end subject");
  std::mt19937_64 random(5);
  for (int round = 0; round < 3000; ++round) {
    std::vector<uint64_t> stack(random() % 20);
    for (uint64_t& word : stack)
      word = std::array{random(), kTop + random() % 200, at("_start") + random() % 40}[random() % 3];
    walk("leaf", stack, {{kRbp, kTop + random() % 200}});
    ASSERT_LE(result.frames.size(), stack.size() + 40);
    for (const Frame& frame : result.frames) ASSERT_NE(frame.mapping, nullptr);
  }
}

}  // namespace
}  // namespace prof::test
