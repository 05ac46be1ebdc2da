// Functions whose first instructions have been moved, run on whichever CPU this is.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include "core/machine/architecture.h"
#include "tests/support/sandbox.h"

namespace prof::test {
namespace {

class Divert : public testing::Test {
 protected:
  ~Divert() override { munmap(page, kSize); }

  /// Diverts `code`, and returns what its relocated original gives for `argument`.
  template <class Unit = uint8_t>
  std::optional<int> run_original(const std::vector<Unit>& code, int argument) {
    std::fill_n(page, kSize, 0xcc);
    std::memcpy(page, code.data(), code.size() * sizeof(Unit));
    const auto address = reinterpret_cast<uint64_t>(page);
    const auto diversion =
        host_architecture().divert({{page, kSize}, code.size() * sizeof(Unit), address, address + 2048});
    if (!diversion) return std::nullopt;
    std::ranges::copy(diversion->patch, page);
    std::ranges::copy(diversion->stub, page + 2048);
    __builtin___clear_cache(reinterpret_cast<char*>(page), reinterpret_cast<char*>(page + kSize));
    return reinterpret_cast<int (*)(int)>(page + (diversion->original - address))(argument);
  }

  static constexpr size_t kSize = 4096;
  uint8_t* page = static_cast<uint8_t*>(
      mmap(nullptr, kSize, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

TEST_F(Divert, MovedInstructionsStillReachTheirTargetsOnX86) {
  if (is_aarch64()) GTEST_SKIP() << "runs x86-64 code";
  // test %edi,%edi; jne +6; mov $1,%eax; ret; mov $2,%eax; ret
  const std::vector<uint8_t> branch = {0x85, 0xff, 0x75, 6, 0xb8, 1, 0, 0, 0, 0xc3, 0xb8, 2, 0, 0, 0, 0xc3};
  EXPECT_EQ(run_original(branch, 0), 1);
  EXPECT_EQ(run_original(branch, 9), 2);
  // movzbl 0(%rip),%eax; ret
  EXPECT_EQ(run_original({0x0f, 0xb6, 0x05, 0, 0, 0, 0, 0xc3}, 0), 0xc3);
  // call +3; inc %eax; ret; mov %edi,%eax; ret
  EXPECT_EQ(run_original({0xe8, 3, 0, 0, 0, 0xff, 0xc0, 0xc3, 0x89, 0xf8, 0xc3}, 6), 7);
  // mov %edi,%eax; ret
  EXPECT_EQ(run_original({0x89, 0xf8, 0xc3}, 4), 4);
}

TEST_F(Divert, RefusesWhatItCannotMoveOnX86) {
  if (is_aarch64()) GTEST_SKIP() << "runs x86-64 code";
  // xor %eax,%eax; inc %eax; dec %edi; jne -6; ret
  EXPECT_EQ(run_original({0x31, 0xc0, 0xff, 0xc0, 0xff, 0xcf, 0x75, 0xfa, 0xc3}, 3), std::nullopt);
  // jrcxz +4; nop; nop; nop; nop; ret
  EXPECT_EQ(run_original({0xe3, 4, 0x90, 0x90, 0x90, 0x90, 0xc3}, 0), std::nullopt);
}

constexpr uint32_t kRet = 0xd65f03c0;
constexpr uint32_t kBti = 0xd503245f;

TEST_F(Divert, MovedInstructionsStillReachTheirTargetsOnAarch64) {
  if (!is_aarch64()) GTEST_SKIP() << "runs arm64 code";
  for (const uint32_t test : {0x34000060U, 0x36000060U}) {  // cbz w0, +12; and tbz w0, #0, +12
    const std::vector<uint32_t> branch = {kBti, test, 0x52800040, kRet, 0x52800020, kRet};  // Gives 2, or else 1.
    EXPECT_EQ(run_original(branch, 0), 1);
    EXPECT_EQ(run_original(branch, 9), 2);
    EXPECT_EQ(ByteReader({page, 4}).u32(), kBti);
  }
  // adrp x0, .; ldr w0, [x0, #12]; ret; .word 77
  EXPECT_EQ(run_original<uint32_t>({0x90000000, 0xb9400c00, kRet, 77}, 0), 77);
  // paciasp; add w0, w0, #1; autiasp; ret
  EXPECT_EQ(run_original<uint32_t>({0xd503233f, 0x11000400, 0xd50323bf, kRet}, 6), 7);
  EXPECT_EQ(ByteReader({page, 4}).u32(), kBti);
}

TEST_F(Divert, CallThroughAPointerReachesTheHandlerWhereBtiIsEnforced) {
  constexpr int kGuarded = 0x10;  // PROT_BTI
  if (!is_aarch64() || mprotect(page, kSize, PROT_READ | PROT_WRITE | PROT_EXEC | kGuarded) != 0)
    GTEST_SKIP() << "needs a CPU with BTI";
  const auto handler = +[](int first, int, int, int, int, int sixth) { return first + sixth; };
  auto* stub =
      static_cast<char*>(mmap(page, kSize, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const std::array<uint32_t, 4> code = {0xd503233f, 0x11000400, 0xd50323bf, kRet};  // As above.
  std::memcpy(page, code.data(), sizeof code);
  const Diversion diversion = host_architecture()
                                  .divert({{page, kSize},
                                           sizeof code,
                                           reinterpret_cast<uint64_t>(page),
                                           reinterpret_cast<uint64_t>(stub),
                                           reinterpret_cast<uint64_t>(handler),
                                           40})
                                  .value_or(Diversion{});
  std::ranges::copy(diversion.patch, page);
  std::ranges::copy(diversion.stub, stub);
  for (char* start : {stub, reinterpret_cast<char*>(page)}) __builtin___clear_cache(start, start + kSize);
  EXPECT_EQ(reinterpret_cast<int (*)(int)>(page)(2), 42);
  munmap(stub, kSize);
}

TEST_F(Divert, RefusesWhatItCannotMoveOnAarch64) {
  if (!is_aarch64()) GTEST_SKIP() << "runs arm64 code";
  // bti c; subs w0, w0, #1; b.ne -4; ret
  EXPECT_EQ(run_original<uint32_t>({kBti, 0x71000400, 0x54ffffe1, kRet}, 3), std::nullopt);
  // ldr w0, +8; ret; .word 77
  EXPECT_EQ(run_original<uint32_t>({0x18000040, kRet, 77}, 0), std::nullopt);
}

}  // namespace
}  // namespace prof::test
