// `prof report --asm` and `--by address`, against objdump.
#include <fmt/format.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {
namespace {

class Assembly : public RecordingTest {
 protected:
  Assembly() { build("misses.c", "-g -Wl,--build-id"); }

  /// Prints what the Python expression makes of `function`, the first in the JSON of --asm.
  std::string ask(const std::string& arguments, const std::string& expression) const {
    return must(fmt::format(
                    "prof report --json {} | /usr/bin/python3 -c \"import json, sys; "
                    "function = json.load(sys.stdin)['functions'][0]; code = function['instructions']; print({})\"",
                    arguments, expression))
        .out;
  }
};

TEST_F(Assembly, InstructionsAreObjdumpsAndTheirCostsAddUp) {
  record("-o out.pb.gz -- ./app 0.7");
  EXPECT_EQ(
      ask("out.pb.gz --asm '^chase$'", "*('%x' % each['address'] for each in code)"),
      must("objdump --disassemble=chase --no-show-raw-insn app | sed -n 's/^ *\\([0-9a-f]*\\):\\t.*/\\1/p' | xargs")
          .out);
  EXPECT_EQ(ask("out.pb.gz --asm chase", "sum(each['self'] for each in code) == function['self'] > 100"), "True\n");
  EXPECT_EQ(ask("out.pb.gz --asm '^main$'", "max(code, key=lambda each: each['total'])['callee']"), "chase\n");
  const std::string text = must("prof report out.pb.gz --asm chase").out;
  EXPECT_THAT(text,
              testing::AllOf(HasSubstr("just after the slow instruction"),
                             HasSubstr("misses.c:14  sum += place / divisor;"), HasSubstr("inlined follow  misses.c:8"),
                             HasSubstr("<puts@plt>"), HasSubstr("div"), HasSubstr("\u2192"), HasSubstr("\u2191")));
  const std::string hottest = ask(
      "out.pb.gz --asm chase", "'%x' % max(code, key=lambda each: each['total'] and each['self'])['address'], end=''");
  EXPECT_THAT(must("prof report out.pb.gz --by address --hide-lib kernel -n 3").out,
              ContainsRegex(" " + hottest + "  app +[a-z]+ [^\n]*misses.c:"));
}

TEST_F(Assembly, BinaryIsFoundByItsBuildIdOrSaidToBeGoneOrDifferent) {
  record("-o out.pb.gz -- ./app 0.3");
  must("mkdir kept; mv app kept/renamed");
  expect_refusal("prof report out.pb.gz --asm chase", 1, "app is gone; give --debug-dir");
  build("shares.c", "-Wl,--build-id");
  expect_refusal("prof report out.pb.gz --asm chase", 1, "app differs from the one that was recorded");
  EXPECT_THAT(must("prof report out.pb.gz --by address").err, HasSubstr("differs"));
  EXPECT_THAT(must("prof report out.pb.gz --asm chase --debug-dir kept").out, HasSubstr("div"));
  expect_refusal("prof report out.pb.gz --asm nowhere", 1, "no function matches");
}

}  // namespace
}  // namespace prof::test
