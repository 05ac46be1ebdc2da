// `prof doctor`: what works here, and the fix for what does not.
#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/commands/doctor/diagnosis.h"
#include "cli/options/report_options.h"
#include "core/base/cache_folder.h"
#include "core/base/text.h"
#include "core/deliver/output_file.h"
#include "core/process/procfs.h"

namespace prof {
namespace {

constexpr std::string_view kSynopsis = R"(Usage: prof doctor [OPTIONS] [-p PID] [PROGRAM...]

Try what prof needs of this machine, look at a process or a program, and say how to fix what is lacking.
)";

}  // namespace

int run_doctor(Arguments arguments, Console& console) {
  leave_cache_unchanged();
  std::vector<std::string> programs;
  std::vector<int32_t> pids;
  std::vector<std::string> debug_dirs;
  CommandLine line("doctor", std::string(kSynopsis));
  line.operands(programs, false);
  line.option("-p,--pid", "PID", "look at a running process; repeatable, or a list with commas",
              [&](const std::string& text) { parse_pids("-p", text, pids); });
  line.option("--debug-dir", "DIR", "look for debug files in DIR too; repeatable",
              [&](const std::string& folder) { debug_dirs.push_back(folder); });
  line.flag("-q,--quiet", "leave out what is good", [&] { console.be_quiet(); });
  if (!line.parse(arguments)) return 0;

  std::vector<Diagnosis> all = examine_machine();
  const auto add = [&](const std::vector<Diagnosis>& more) { all.insert(all.end(), more.begin(), more.end()); };
  for (const int32_t pid : processes_of(pids)) add(examine_process(pid, debug_dirs));
  for (const std::string& program : programs) add(examine_program(program, debug_dirs));

  const std::array<std::pair<std::string, Ink>, 3> marks = {
      {{"ok  ", Ink::kGreen}, {"note", Ink::kYellow}, {"FAIL", Ink::kRed}}};
  std::string text;
  for (const Diagnosis& each : all) {
    if (each.grade == Diagnosis::Grade::kGood && console.is_quiet()) continue;
    const auto& [mark, ink] = marks[static_cast<size_t>(each.grade)];
    text += fmt::format("{} {}\n", inked(mark, ink, standard_screen()), printable(each.subject + ": " + each.finding));
    if (!each.fix.empty()) text += fmt::format("     fix: {}\n", printable(each.fix));
  }
  OutputFile("-").write(text);
  return std::ranges::count(all, Diagnosis::Grade::kBad, &Diagnosis::grade) == 0 ? 0 : kFailed;
}

}  // namespace prof
