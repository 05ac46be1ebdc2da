#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include "core/base/error.h"
#include "formats/folded/folded.h"
#include "formats/input.h"

namespace prof::test {
namespace {

using testing::HasSubstr;

std::string stacks_of(const std::string& text, const View& view = {}) {
  std::string folded;
  write_folded(read_profile(text, view.value), view, [&](std::string_view piece) { folded += piece; });
  return folded;
}

const std::string kChains =
    "cc1 700/700 [001]  12.000100:    250000 cpu-clock:pppH: \n"
    "\tffffffff81000010 sys_read+0x10 ([kernel.kallsyms])\n"
    "\t            1218 step+0xb8 (inlined)\n"
    "\t            1218 f<void (int)>+0xb8 (/opt/my tools/cc1 (deleted))\n"
    "\t           27304 start_main+0x84 (inlined)\n"
    "\t            1090 [unknown] (/lib/libz.so)\n"
    "\n"
    "pool 2 700/701 [000]  12.000350:    500000 cpu-clock:pppH: \n"
    "\t    7f0000001000 JS:*sum /a.js:1:2+0x20 (/tmp/perf-700.map)\n"
    "\t               0 [unknown] ([unknown])\n"
    "\n";

TEST(PerfScript, FramesThreadsAndPeriodsAreRead) {
  EXPECT_EQ(stacks_of(kChains, {.value = "cpu", .threads = true, .annotate = true}),
            "cc1;cc1;libz.so+0x1090;start_main;f<void (int)>;step_[i];sys_read_[k] 250000\n"
            "cc1;pool 2;[unknown mapping];JS:*sum /a.js:1:2_[j] 500000\n");
}

TEST(PerfScript, WalkThatPerfGaveUpOnIsIncomplete) {
  EXPECT_EQ(stacks_of("app 7 1.0: cpu-clock:\n\t10 f+0x1 (/app)\n\tffffffffffffffff [unknown] ([unknown])\n\n"),
            "app;[incomplete];f 1\n");
}

TEST(PerfScript, ShortAddressInAChainIsAFrame) {
  EXPECT_EQ(stacks_of("\n\t  f86 in_vdso\n\t  fbc too\n\t 1090 main\n\n\t 1208 work\n\t 1090 main\n\n"),
            "main;too;in_vdso 1\nmain;work 1\n");
}

TEST(PerfScript, PastingChangesNothing) {
  const std::string expected = stacks_of(kChains);
  const auto with = [](const char* from, const char* to) { return absl::StrReplaceAll(kChains, {{from, to}}); };
  for (const std::string& pasted :
       {with("\n", "\r\n"), with("\n", "\n    "), with("\t", ""), with("\n\n", "\n"), with("\n", "\n\n"),
        with("  ", " "), "> " + with("\n", "\n> "), "# ========\n# cmdline : perf record 1\n#\n" + kChains,
        "```text\n" + kChains + "```"}) {
    EXPECT_EQ(stacks_of(pasted), expected) << pasted;
    EXPECT_THAT(read_profile(pasted).facts.warnings, testing::IsEmpty()) << pasted;
  }
  const std::string in_a_ticket = "$ perf script\n" + kChains + "add more if you need\n";
  EXPECT_EQ(stacks_of(in_a_ticket), expected);
  EXPECT_THAT(read_profile(in_a_ticket).facts.warnings,
              testing::ElementsAre(HasSubstr("line 1 ('$ perf script') and 1 more")));
}

TEST(PerfScript, NamesAndNumbersAreNotTakenForAddresses) {
  EXPECT_EQ(stacks_of("dd\n\t1208 add\n\t10b5 main\n\ndd\n\t1208 add\n\t10b5 main\n"), "dd;main;add 2\n");
  EXPECT_EQ(stacks_of("dd 17973\n\t1208 add\n\t10b5 main\n\n"), "dd;main;add 1\n");
  EXPECT_EQ(stacks_of("   dd 17973     250000      401136 add\n", {.value = "period"}), "dd;[incomplete];add 250000\n");
  EXPECT_EQ(stacks_of("#job 7 1.000000: 401136 add (/bin/job)\n"), "#job;[incomplete];add 1\n");
}

TEST(PerfScript, SourceLinesJoinTheirFrames) {
  EXPECT_EQ(stacks_of("app 7 1.000000: \n\t1218 in+0x8\n  a.h:13 (inlined)\n\t1218 out+0x8 (/app)\n  a.c:21\n"
                      "\t1090 _start+0x20 (/app)\n  app[1090]\n",
                      {.lines = true, .annotate = true}),
            "app;_start;out (a.c:21);in (a.h:13)_[i] 1\n");
}

TEST(PerfScript, InlinedFunctionUnderItsHoldersNameIsNoRecursion) {
  EXPECT_EQ(stacks_of("app 7 1.000000: \n\t1218 out (/app)\n\t1218 in (inlined)\n\t1218 out (/app)\n"),
            "app;out;in 1\n");
}

TEST(PerfScript, EventsAreNeverAddedTogether) {
  const std::string text =
      "app 7 1.000000: 30 page-faults:u: 7f0000000000 401000 touch (/app)\n"
      "app 7 1.000001: 90 cpu_core/cycles/P: 402000 spin (/app)\n"
      "swapper 0 [001] 1.000002: 90 cpu_core/cycles/P: ffffffff81000000 idle ([kernel.kallsyms])\n"
      "app 7 1.000003: sched:sched_switch: prev_comm=app prev_pid=7 ==> next_pid=0\n\t403000 wait (/app)\n";
  EXPECT_EQ(stacks_of(text), "app;[incomplete];spin 90\n");
  EXPECT_EQ(stacks_of(text, {.value = "faults"}), "app;[incomplete];touch 30\n");
  EXPECT_EQ(stacks_of(text, {.value = "sched:sched_switch"}), "app;wait 1\n");
  EXPECT_THAT(read_profile(text).facts.warnings, testing::ElementsAre(HasSubstr("faults, sched:sched_switch;")));
  EXPECT_THAT([] { read_profile("app 7 1.000000: cycles:\n"); }, testing::ThrowsMessage<Error>(HasSubstr("add ip")));
}

}  // namespace
}  // namespace prof::test
