#include "core/unwind/expression.h"

#include <dwarf.h>
#include <gtest/gtest.h>

namespace prof::test {
namespace {

Evaluation run(const Expression& expression) {
  Registers registers;
  registers.set(7, 0x1000);
  registers.set(16, 0x40002b);
  const StackMemory memory({0x1000}, as_bytes("\x11\x22\x33\x44\x55\x66\x77\x01"), false);
  return evaluate(expression, {registers, memory, 0x2000, 0x500});
}

constexpr uint64_t minus(uint64_t value) { return ~value + 1; }

TEST(Expression, LazyBindingStubDependsOnThePc) {
  EXPECT_EQ(run({{DW_OP_breg7, 8},
                 {DW_OP_breg16},
                 {DW_OP_lit15},
                 {DW_OP_and},
                 {DW_OP_lit11},
                 {DW_OP_ge},
                 {DW_OP_lit3},
                 {DW_OP_shl},
                 {DW_OP_plus}})
                .value,
            0x1010U);
}

TEST(Expression, ReadsMemoryTheCfaAndRelocatedAddresses) {
  EXPECT_EQ(run({{DW_OP_bregx, 7, 0}, {DW_OP_deref}}).value, 0x0177665544332211U);
  EXPECT_EQ(run({{DW_OP_reg7}, {DW_OP_deref_size, 2}}).value, 0x2211U);
  EXPECT_EQ(run({{DW_OP_call_frame_cfa}, {DW_OP_plus_uconst, minus(16)}}).value, 0x1ff0U);
  EXPECT_EQ(run({{DW_OP_addr, 1}}).value, 0x501U);
}

TEST(Expression, ArithmeticIsSignedWhereDwarfSaysSo) {
  const auto of = [](uint64_t left, uint64_t right, uint8_t atom) {
    return run({{DW_OP_consts, left}, {DW_OP_const8u, right}, {atom}}).value;
  };
  EXPECT_EQ(of(minus(9), 2, DW_OP_div), minus(4));
  EXPECT_EQ(of(uint64_t{1} << 63, minus(1), DW_OP_div), uint64_t{1} << 63);
  EXPECT_EQ(of(minus(8), 1, DW_OP_shra), minus(4));
  EXPECT_EQ(of(minus(8), 60, DW_OP_shr), 15U);
  EXPECT_EQ(of(1, 64, DW_OP_shl), 0U);
  EXPECT_EQ(of(minus(1), 0, DW_OP_lt), 1U);
  EXPECT_EQ(of(9, 4, DW_OP_mod), 1U);
  EXPECT_EQ(of(9, 4, DW_OP_minus), 5U);
  EXPECT_EQ(run({{DW_OP_consts, minus(3)}, {DW_OP_abs}}).value, 3U);
}

TEST(Expression, StackOperationsAndLoops) {
  EXPECT_EQ(run({{DW_OP_lit1}, {DW_OP_lit2}, {DW_OP_lit3}, {DW_OP_rot}}).value, 2U);
  EXPECT_EQ(run({{DW_OP_lit1}, {DW_OP_lit2}, {DW_OP_lit3}, {DW_OP_rot}, {DW_OP_pick, 2}}).value, 3U);
  // Doubles 1 five times.
  EXPECT_EQ(run({{DW_OP_lit1},
                 {DW_OP_lit5},
                 {DW_OP_swap},
                 {DW_OP_dup},
                 {DW_OP_plus},
                 {DW_OP_swap},
                 {DW_OP_lit1},
                 {DW_OP_minus},
                 {DW_OP_dup},
                 {DW_OP_bra, 2},
                 {DW_OP_drop}})
                .value,
            32U);
}

TEST(Expression, FailsInsteadOfGuessing) {
  for (const Expression& bad : std::vector<Expression>{{},
                                                       {{DW_OP_plus}},
                                                       {{DW_OP_breg3}},
                                                       {{DW_OP_regx, 900}},
                                                       {{DW_OP_skip, 0}},
                                                       {{DW_OP_lit1}, {DW_OP_skip, 0}},
                                                       {{DW_OP_lit1}, {DW_OP_lit0}, {DW_OP_div}},
                                                       {{DW_OP_lit1}, {DW_OP_lit1}, {DW_OP_fbreg}}}) {
    EXPECT_FALSE(run(bad).value);
    EXPECT_FALSE(run(bad).lacked_memory);
  }
  EXPECT_TRUE(run({{DW_OP_breg7, 1}, {DW_OP_deref}}).lacked_memory);
}

}  // namespace
}  // namespace prof::test
