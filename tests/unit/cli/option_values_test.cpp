#include <gtest/gtest.h>

#include "cli/options/command_line.h"

namespace prof::test {
namespace {

TEST(OptionValues, DurationsAndSizesHaveUnits) {
  EXPECT_EQ(parse_duration("-d", "250ms"), 250 * kMillisecond);
  EXPECT_EQ(parse_duration("-d", "1.5m"), 90 * kSecond);
  EXPECT_EQ(parse_duration("-d", "3"), 3 * kSecond);
  EXPECT_EQ(parse_size("--stack-size", "16K", 1, 1 << 20), 16384);
  EXPECT_THROW(parse_duration("-d", ""), UsageError);
  EXPECT_THROW(parse_duration("-d", "99999999999999999999h"), UsageError);
  EXPECT_THROW(parse_count("-F", "99999999999999999999", 1, 10), UsageError);
}

TEST(OptionValues, CommandIsSplitAtBlanksOutsideQuotesAndNothingIsExpanded) {
  EXPECT_EQ(parse_command("--after-write", R"(/bin/sh  'a b' c"'"d \n '\\' $HOME "")"),
            (std::vector<std::string>{"/bin/sh", "a b", "c'd", "\\n", "\\\\", "$HOME", ""}));
  EXPECT_THROW(parse_command("--after-write", " "), UsageError);
}

}  // namespace
}  // namespace prof::test
