#include "core/source/bpf/kernel_types.h"

#include <gtest/gtest.h>

#include <random>

#include "tests/support/sandbox.h"

namespace prof {
namespace {

class KernelTypesTest : public testing::Test, public test::Sandbox {
 protected:
  void SetUp() override {
    write("types.c", R"(
      typedef struct { long before, deep; } Inner;
      struct first { enum { kOne, kTwo } kind; float real; int (*call)(int, char); char text[3]; } first;
      struct task { int bits : 3; union { long either; struct { int left, right; }; }; const Inner inner; } task;)");
    must("clang -target bpf -g -O2 -c types.c -o types.o; llvm-objcopy --dump-section .BTF=types types.o");
    file = read("types");
  }

  std::string file;
};

TEST_F(KernelTypesTest, MembersAreFoundWithinNamelessStructuresAndBehindOtherNames) {
  KernelTypes types(as_bytes(file));
  const uint32_t task = types.structure("task");
  EXPECT_EQ(types.member_of(task, "right").value_or(KernelTypes::Member{}).offset, 12U);
  const KernelTypes::Member inner = types.member_of(task, "inner").value_or(KernelTypes::Member{});
  EXPECT_EQ(inner.offset, 16U);
  EXPECT_EQ(types.member_of(inner.type, "deep").value_or(KernelTypes::Member{}).offset, 8U);
  EXPECT_FALSE(types.member_of(task, "deep"));
  EXPECT_EQ(types.structure("tas"), 0U);
}

TEST_F(KernelTypesTest, DamageInventsNothing) {
  std::minstd_rand random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = file.substr(0, file.size() - random() % 40);
    damaged[random() % damaged.size()] = static_cast<char>(random());
    KernelTypes types(as_bytes(damaged));
    EXPECT_FALSE(types.member_of(types.structure("task"), "absent"));
  }
}

}  // namespace
}  // namespace prof
