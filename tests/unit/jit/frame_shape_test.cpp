#include "jit/runtimes/java/walk/frame_shape.h"

#include <gtest/gtest.h>

#include "core/machine/aarch64/aarch64.h"
#include "core/machine/x86_64/x86_64.h"

namespace prof::java {
namespace {

FrameShape shape(const Architecture& architecture, Bytes code, const ShapeSearch& search) {
  return shape_at(
      architecture, [&](uint64_t address) { return slice(code, address); }, search);
}

TEST(FrameShape, ShortMethodOnArm64HasItsLinkInTheRegisterUntilItIsStored) {
  // sub sp, sp, #48; stp x29, x30, [sp, #32]; add w0, w2, #1; ldp x29, x30, [sp, #32]; add sp, sp, #48; ret
  const std::array<uint32_t, 6> code = {0xd100c3ff, 0xa9027bfd, 0x11000440, 0xa9427bfd, 0x9100c3ff, 0xd65f03c0};
  const std::array<FrameShape, 6> expected = {
      {{0, true, true}, {48, true, true}, {48}, {48}, {48, true, true}, {0, true, true}}};
  for (uint64_t index = 0; index < code.size(); ++index)
    EXPECT_EQ(shape(aarch64::architecture(), bytes_of(code), {4 * index, 48, 8}), expected[index]) << index;
}

TEST(FrameShape, ShortMethodOnX86HasItsFramePointerInTheRegisterUntilItIsPushed) {
  // push rbp; sub rsp, 48; add rsp, 48; pop rbp; ret
  const std::array<uint8_t, 11> code = {0x55, 0x48, 0x83, 0xec, 0x30, 0x48, 0x83, 0xc4, 0x30, 0x5d, 0xc3};
  EXPECT_EQ(shape(x86_64::architecture(), code, {0, 64, 5}), (FrameShape{8, true}));
  EXPECT_EQ(shape(x86_64::architecture(), code, {1, 64, 5}), (FrameShape{16}));
  EXPECT_EQ(shape(x86_64::architecture(), code, {5, 64, 5}), (FrameShape{64}));
}

}  // namespace
}  // namespace prof::java
