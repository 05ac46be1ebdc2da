#include "core/unwind/stack_history.h"

#include <gtest/gtest.h>

namespace prof::test {
namespace {

using Join = StackHistory::Join;

class History : public testing::Test {
 protected:
  History() { space.add({{{0}, {1000}}}); }

  /// Frames of equal size, the last of which is `missing` frames from the root.
  std::vector<Frame> stack(const std::vector<uint64_t>& pcs, uint64_t missing = 0) const {
    std::vector<Frame> frames;
    frames.reserve(pcs.size());
    for (const uint64_t pc : pcs)
      frames.push_back({{pc}, 9000 - 16 * (pcs.size() - frames.size() + missing), space.find({pc}), nullptr, true});
    return frames;
  }

  AddressSpace space;
  StackHistory history;
  std::vector<Frame> callers;
};

TEST_F(History, JoinsAChainThatHasHadOneCaller) {
  history.remember(stack({9, 5, 4, 3, 2, 1}));
  ASSERT_EQ(history.callers_of(stack({8, 7, 5, 4, 3}, 2), space, callers), Join::kUnique);
  ASSERT_EQ(callers.size(), 2U);
  EXPECT_EQ(std::pair(callers[0].pc.value, callers[1].pc.value), std::pair(2UL, 1UL));
}

TEST_F(History, RefusesTooFewSharedFramesAnotherDepthOrASecondCaller) {
  history.remember(stack({9, 5, 4, 3, 2, 1}));
  EXPECT_EQ(history.callers_of(stack({8, 7, 6, 4, 3}, 2), space, callers), Join::kUnknown);
  EXPECT_EQ(history.callers_of(stack({8, 7, 5, 4, 3}, 3), space, callers), Join::kUnknown);
  history.remember(stack({9, 2, 11}));
  EXPECT_EQ(history.callers_of(stack({8, 7, 5, 4, 3}, 2), space, callers), Join::kAmbiguous);
}

}  // namespace
}  // namespace prof::test
