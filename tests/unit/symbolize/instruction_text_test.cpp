#include "symbolize/assembly/instruction_text.h"

#include <elf.h>
#include <gtest/gtest.h>

namespace prof {
namespace {

TEST(InstructionText, EitherCpuIsPrintedOnAny) {
  EXPECT_EQ(print_instruction(EM_X86_64, std::array<uint8_t, 4>{0x8b, 0x04, 0x87, 0x90}, 0).text,
            "mov (%rdi,%rax,4), %eax");
  EXPECT_EQ(print_instruction(EM_X86_64, std::array<uint8_t, 2>{0xeb, 0x02}, 0x1000).text, "jmp 0x1004");
  EXPECT_EQ(print_instruction(EM_X86_64, std::array<uint8_t, 1>{0xe8}, 0).text, ".byte 0xe8");
  EXPECT_EQ(print_instruction(EM_X86_64, std::array<uint8_t, 3>{0x41, 0xff, 0xd5}, 0).text, "call *%r13");
  EXPECT_EQ(print_instruction(EM_X86_64, std::array<uint8_t, 6>{0x8b, 0x05, 0x10}, 0).text, "mov 0x10(%rip), %eax");
  const auto arm64 = [](uint32_t word) { return print_instruction(EM_AARCH64, bytes_of(word), 0x1000).text; };
  EXPECT_EQ(arm64(0xf9400420), "ldr x0, [x1, #8]");
  EXPECT_EQ(arm64(0xd503233f), "paciasp");
  EXPECT_EQ(arm64(0xffffffff), ".inst 0xffffffff");
}

}  // namespace
}  // namespace prof
