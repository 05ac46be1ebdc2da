// The manual covers the program, and is installed.
#include <fmt/format.h>

#include "core/base/text.h"
#include "tests/e2e/recording_test.h"
#include "tests/support/paths.h"

namespace prof::test {
namespace {

class Manual : public RecordingTest {
 protected:
  std::vector<std::string> words_from(const std::string& script) const {
    std::vector<std::string> words;
    const std::string text = must(script).out;
    for (std::string_view rest = text; !rest.empty();) words.emplace_back(take_until(rest, '\n'));
    return words;
  }

  std::vector<std::string> commands() const {
    return words_from(R"(prof --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')");
  }
};

TEST_F(Manual, EachPageListsExactlyItsCommandsOptions) {
  ASSERT_THAT(commands(), testing::IsSupersetOf({"record", "report"}));
  const std::string options = R"( | grep -oE -- '(^|[ `])--?[a-zA-Z][a-z-]*' | tr -d ' `' | sort -u)";
  for (const std::string& command : commands()) {
    const auto in_help = words_from(fmt::format("prof {} --help | grep '^ *-' | cut -c1-29 {}", command, options));
    EXPECT_GT(in_help.size(), 3U);
    EXPECT_EQ(words_from(fmt::format("grep '^`-.*`$' $SOURCE/man/prof-{}.1.md {}", command, options)), in_help)
        << command;
    EXPECT_THAT(must("cat $SOURCE/man/prof.1.md").out, HasSubstr("prof-" + command + "(1)"));
  }
}

TEST_F(Manual, EachCommandsPageIsInstalled) {
  must("cmake --install '" + build_dir() + "' --prefix usr");
  for (const std::string& command : commands())
    EXPECT_THAT(read("usr/share/man/man1/prof-" + command + ".1"), HasSubstr(".TH \"prof-" + command));
}

}  // namespace
}  // namespace prof::test
