// What a link register, signed return addresses and frame records anywhere in their frames do to a walk.
#include <gmock/gmock.h>

#include <random>

#include "core/machine/aarch64/aarch64.h"
#include "symbolize/plt_names.h"
#include "tests/support/assembled.h"

namespace prof::test {
namespace {

using namespace aarch64;

/// _start calls `outer`, which calls `subject`. As GCC does, `outer` keeps its frame record under its other 16 bytes,
/// and describes its frame by the stack pointer. `leaf` is there to be called.
constexpr std::string_view kCallers = R"(
  .arch armv8.5-a
  function _start; .cfi_startproc; .cfi_undefined x30; bl outer; in_start: brk #0; .cfi_endproc; end _start
  function outer; .cfi_startproc; stp x29, x30, [sp, #-32]!; .cfi_def_cfa_offset 32; .cfi_offset x29, -32
    .cfi_offset x30, -24; mov x29, sp; bl subject; in_outer: ldp x29, x30, [sp], #32; .cfi_def_cfa_offset 0
    .cfi_restore x29; .cfi_restore x30; ret; .cfi_endproc; end outer
  function leaf; .cfi_startproc; ret; .cfi_endproc; end leaf
)";
constexpr uint64_t kSignature = uint64_t{0x5a} << 48;

class Aarch64 : public testing::Test, public Assembled {
 protected:
  Aarch64() : Assembled(architecture(), "aarch64-linux-gnu-", kCallers) {}

  /// Where `outer`'s frame record is, if there are `words` under it.
  static uint64_t outer_frame(size_t words) { return kTop + 8 * words; }

  /// Walks from `label` over `stack`, followed by `outer`'s frame. The registers are as `outer` left them.
  std::string walk(const std::string& label, std::vector<uint64_t> stack,
                   const std::map<Register, std::optional<uint64_t>>& values = {}) {
    Registers registers;
    registers.set(kFp, outer_frame(stack.size()));
    registers.set(kLr, at("in_outer"));
    registers.set(kSp, kTop);
    registers.set(kPc, at(label));
    for (const auto& [reg, value] : values) registers.set(reg, value);
    stack.insert(stack.end(), {0, at("in_start"), 0, 0});
    return walk_from(registers, stack);
  }

  /// A frame that holds its record and 16 bytes more.
  std::vector<uint64_t> frame() const { return {outer_frame(4), at("in_outer"), 0, 0}; }

  static constexpr const char* kWhole = "outer start whole";
};

TEST_F(Aarch64, CfiThatIsRightOnlyAtCallsIsCorrectedInProloguesEpiloguesAndEarlyExits) {
  assemble(
      "function subject; .cfi_startproc; cbz x0, here_early; stp x29, x30, [sp, #-32]!; here_pushed: mov x29, sp;"
      ".cfi_def_cfa x29, 32; .cfi_offset x29, -32; .cfi_offset x30, -24; bl leaf; in_subject: ldp x29, x30, [sp], #32;"
      "here_popped: ret; here_early: mov x0, #1; ret; .cfi_endproc; end subject");
  EXPECT_EQ(walk("here_pushed", frame()), kWhole);
  EXPECT_EQ(walk("in_subject", frame(), {{kFp, kTop}, {kLr, at("in_subject")}}), kWhole);
  EXPECT_EQ(walk("here_popped", {}), kWhole);
  EXPECT_EQ(walk("here_early", {}), kWhole);
}

TEST(Aarch64Start, StubThatLeadsToMainHasItsCaller) {
  for (const std::string cfi : {"", ".cfi_startproc; .cfi_undefined x30;"}) {
    Assembled program(architecture(), "aarch64-linux-gnu-", "");
    program.assemble("function _start;" + cfi + "mov x30, #0; bl outer; in_start: bl outer; here: nop; b main;" +
                     (cfi.empty() ? "" : ".cfi_endproc;") +
                     "end _start; function outer; ret; end outer; .skip 96; main: ret");
    Registers registers;
    registers.set(kLr, program.at("in_start"));
    registers.set(kSp, Assembled::kTop);
    for (const uint64_t pc : {program.at("here"), program.at("here") + 4}) {
      registers.set(kPc, pc);
      EXPECT_EQ(program.walk_from(registers, {0, 0}), "start whole") << cfi;
    }
  }
}

TEST_F(Aarch64, FunctionThatIsEnteredWithItsReturnAddressPushed) {
  assemble(
      "subject: .cfi_startproc; here: nop; .cfi_offset x30, 8; sub sp, sp, #16; .cfi_def_cfa_offset 16; bl leaf;"
      "in_subject: add sp, sp, #16; .cfi_def_cfa_offset 0; ldp x17, x30, [sp], #16; here_last: br x16; .cfi_endproc");
  EXPECT_EQ(walk("here", {0, at("in_outer")}), kWhole);
  EXPECT_EQ(walk("leaf", {0, 0, 0, at("in_outer")}, {{kLr, at("in_subject")}}), "subject outer start whole");
  EXPECT_EQ(walk("here_last", {}), kWhole);
}

TEST_F(Aarch64, SignedReturnAddressIsStrippedInTheRegisterAndOnTheStack) {
  assemble(
      "subject: .cfi_startproc; paciasp; .cfi_negate_ra_state; here: str x30, [sp, #-16]!; .cfi_def_cfa_offset 16;"
      ".cfi_offset x30, -16; bl leaf; in_subject: ldr x30, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore x30; retaa;"
      ".cfi_endproc");
  EXPECT_EQ(walk("here", {}, {{kLr, at("in_outer") | kSignature}}), kWhole);
  for (int round = 0; round < 2; ++round)  // The second goes by the cache of plain steps.
    EXPECT_EQ(walk("leaf", {at("in_outer") | kSignature, 0}, {{kLr, at("in_subject")}}), "subject outer start whole");
}

TEST_F(Aarch64, LinkRegisterServesOnlyTheFrameThatWasInterrupted) {
  assemble("subject: .cfi_startproc; bl leaf; in_subject: b in_subject; .cfi_endproc");
  EXPECT_EQ(walk("leaf", {}, {{kLr, at("in_subject")}}), "subject bad-unwind-info");
}

TEST_F(Aarch64, ReturnColumnMayBeAnotherRegister) {
  assemble("subject: .cfi_startproc; .cfi_return_column x15; mov x15, x30; bl leaf; here: ret x15; .cfi_endproc");
  EXPECT_EQ(walk("here", {}, {{15, at("in_outer")}, {kLr, at("here")}}), kWhole);
}

TEST_F(Aarch64, SignalFrameGivesBackTheLinkRegisterOfAnInterruptedLeaf) {
  // The CFI is that of kernels before 5.8.
  assemble(
      "subject: in_subject: ret; .cfi_startproc; .cfi_signal_frame; .cfi_def_cfa x29, 0; .cfi_offset x29, 0;"
      ".cfi_offset x30, 8; nop; in_trampoline: mov x8, #139; svc #0; .cfi_endproc");
  std::vector<uint64_t> stack(80);
  constexpr size_t kRegisters = 39;
  stack[kRegisters + kFp] = stack[kRegisters + kSp] = outer_frame(stack.size());
  stack[kRegisters + kLr] = at("in_outer");
  stack[kRegisters + kPc] = at("in_subject");
  EXPECT_EQ(walk("leaf", stack, {{kLr, at("in_trampoline")}}), "trampoline subject outer start whole");
}

// Nothing shows where the code below starts, and none of it reaches a return.
TEST_F(Aarch64, FunctionWithNoFrameKeepsItsCaller) {
  assemble("subject: ret; here: br x17", false);
  EXPECT_EQ(walk("here", {}), kWhole);
}

TEST_F(Aarch64, StaleLinkRegisterDoesNotDoubleItsFunction) {
  assemble(
      "subject: ret; stp x29, x30, [sp, #-32]!; here_pushed: mov x29, sp; here_built: bl leaf; in_subject: nop;"
      "here: br x17",
      false);
  EXPECT_EQ(walk("here_pushed", frame()), kWhole);
  EXPECT_EQ(walk("here_built", frame(), {{kFp, kTop}}), kWhole);
  EXPECT_EQ(walk("here", frame(), {{kFp, kTop}, {kLr, at("in_subject")}}), kWhole);
}

TEST_F(Aarch64, LinkRegisterThatCannotBeJudgedEndsTheWalk) {
  assemble("subject: ret; bl leaf; in_subject: br x1; here: br x17", false);
  EXPECT_EQ(walk("here", frame(), {{kFp, kTop}, {kLr, at("in_subject")}}), "no-unwind-info");
}

TEST_F(Aarch64, FrameRecordDoesNotSayWhereTheCallersFrameStarts) {
  assemble("subject: ret; bl leaf; in_subject: br x1", false);
  // If `outer`'s frame started right above the record, it would return to itself.
  EXPECT_EQ(walk("leaf", {outer_frame(4), at("in_outer"), 0, at("in_outer")}, {{kFp, kTop}, {kLr, at("in_subject")}}),
            "subject outer start whole");
}

TEST_F(Aarch64, PrologueProvesARecordWhereAStaleReturnAddressCastsDoubt) {
  assemble(
      "subject: ret; stp x29, x30, [sp, #-16]!; mov x29, sp; sub sp, sp, #16; bl leaf; in_subject: bl leaf;"
      "str x30, [sp, #-16]!; bl leaf; in_next: brk #0");
  make_anonymous();
  EXPECT_THAT(
      walk("leaf", {at("in_start"), 0, outer_frame(4), at("in_outer")}, {{kFp, kTop + 16}, {kLr, at("in_subject")}}),
      testing::StartsWith("subject outer start "));
  EXPECT_EQ(walk("leaf", {at("in_outer"), 0}, {{kLr, at("in_next")}}), "next unknown-code");
}

TEST_F(Aarch64, GeneratedCodeThatPopsItsArgumentsIsWalked) {
  assemble("subject: here: mov sp, x29; ldp x29, x30, [sp], #16; add sp, sp, x3, lsl #3; ret");
  make_anonymous();
  EXPECT_THAT(walk("here", {outer_frame(6), at("in_outer"), 1, 2, 3, 4}, {{kFp, kTop}, {kLr, 0}}),
              testing::StartsWith("outer start "));
}

TEST_F(Aarch64, CallThatNeverReturnsDoesNotLeadIntoTheNextFunction) {
  assemble("subject: str x30, [sp, #-16]!; bl leaf; str x30, [sp, #-16]!; bl leaf; in_next: brk #0", false);
  EXPECT_EQ(walk("leaf", {at("in_outer"), 0, 0, 0}, {{kLr, at("in_next")}}), "next no-unwind-info");
}

TEST_F(Aarch64, FrameWhoseSizeIsInARegister) {
  assemble(
      "function subject; mov x12, #32; sub sp, sp, x12; str x30, [sp, #8]; bl leaf; in_subject: brk #0; end subject");
  EXPECT_EQ(walk("leaf", {0, at("in_outer"), 0, 0}, {{kLr, at("in_subject")}}), "subject outer start whole");
}

TEST_F(Aarch64, FrameThatReachesPastTheSnapshotIsNoSwitchOfStacks) {
  assemble("function subject; str x30, [sp, #-64]!; here: brk #0; end subject");
  snapshot_limit = 16;
  EXPECT_EQ(walk("here", {at("in_outer"), 0, 0, 0, 0, 0, 0, 0}), "outer snapshot-ended");
}

TEST_F(Aarch64, SleepingLeafIsJoinedToTheOneFunctionThatCanHaveCalledIt) {
  assemble(
      "function subject; .cfi_startproc; str x30, [sp, #-32]!; .cfi_def_cfa_offset 32; .cfi_offset x30, -32; bl leaf;"
      "in_subject: brk #0; .cfi_endproc; end subject;"
      "function other; .cfi_startproc; ret; .cfi_endproc; end other");
  const std::map<Register, std::optional<uint64_t>> asleep = {{kLr, std::nullopt}, {kFp, std::nullopt}};
  EXPECT_EQ(walk("leaf", {at("in_outer"), 0, 0, 0}, asleep), "subject outer start whole");
  EXPECT_EQ(walk("other", {at("in_outer"), 0, 0, 0}, asleep), "no-unwind-info");
}

TEST_F(Aarch64, MappingSymbolsAreNoNames) {
  assemble("function subject; b here; .word 7; here: ret");
  EXPECT_EQ(SymbolTable(std::array{&file()}).find({at("here")}).value_or(Symbol{}).name, "subject");
  EXPECT_THAT(as_text(file().section_bytes(".strtab")), testing::HasSubstr("$d"));
}

TEST(Aarch64Plt, StubsOfEveryShapeAreNamedAndStepped) {
  const Sandbox box;
  box.write("code.s", ".globl f; f: bl first; b second\n");
  for (const std::string flags : {"", "-z force-bti -z pac-plt"}) {
    box.must("aarch64-linux-gnu-as code.s -o code.o; aarch64-linux-gnu-ld -shared code.o -o lib.so " + flags);
    const auto file = ElfFile::open(box.path("lib.so"));
    const ElfFile::Section& plt = *file->section(".plt");
    const SymbolTable symbols(std::array<const ElfFile*, 1>{file.get()});
    std::map<std::string, int> instructions;
    for (uint64_t offset = 32; offset < plt.bytes.size(); offset += kInstructionSize) {
      if (Word::at(plt.bytes, offset).bits == 0xd503201f) continue;  // Padding.
      ++instructions[plt_name(*file, symbols, plt.range.start + offset).value_or("")];
      EXPECT_EQ(architecture().plt_rule(plt.bytes, offset).value_or(Rule{.cfa_offset = 1}).cfa_offset, 0);
    }
    const int each = flags.empty() ? 4 : 5;
    EXPECT_EQ(instructions, (std::map<std::string, int>{{"first@plt", each}, {"second@plt", each}}));
    EXPECT_EQ(architecture().plt_rule(plt.bytes, 12).value_or(Rule{}).cfa_offset, 16);
  }
}

TEST_F(Aarch64, RandomStacksNeverYieldAFrameOutsideTheCode) {
  assemble("subject: ret; bl leaf; in_subject: br x1; here: br x17", false);
  std::mt19937_64 random(5);
  const auto any = [&] {
    return std::array{random(), kTop + random() % 200, at("_start") + random() % 52}[random() % 3];
  };
  for (int round = 0; round < 3000; ++round) {
    std::vector<uint64_t> stack(random() % 20);
    std::ranges::generate(stack, any);
    walk(round % 2 == 0 ? "leaf" : "here", stack, {{kFp, any()}, {kLr, any()}});
    ASSERT_LE(result.frames.size(), stack.size() + 40);
    for (const Frame& frame : result.frames) ASSERT_NE(frame.mapping, nullptr);
  }
}

}  // namespace
}  // namespace prof::test
