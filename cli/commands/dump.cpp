// `prof dump`: every thread's stack, once.
#include <csignal>

#include "cli/commands/commands.h"
#include "cli/options/output_options.h"
#include "core/process/procfs.h"
#include "core/record/thread_dump.h"
#include "formats/report/thread_list.h"
#include "symbolize/symbolizer.h"

namespace prof {
namespace {

constexpr std::string_view kDumpSynopsis = R"(Usage: prof dump [OPTIONS] -p PID

Show the name, the state and the stack of every thread of a running or hung process.
)";

}  // namespace

int run_dump(Arguments arguments, Console& console) {
  std::vector<std::string> operands;
  std::vector<int32_t> given;
  OutputPlan options;
  bool is_json = false;
  bool may_stop = true;
  CommandLine line("dump", std::string(kDumpSynopsis));
  line.operands(operands, false);
  line.option("-p,--pid", "PID", "the process; repeatable, or a list with commas",
              [&](const std::string& text) { parse_pids("-p", text, given); });
  line.flag("--no-stop", "never stop a thread, at the price of poorer stacks", [&] { may_stop = false; });
  line.flag("--json", "print JSON", [&] { is_json = true; });
  declare_names(line, options);
  if (!line.parse(arguments)) return 0;
  for (const std::string& operand : operands) parse_pids("the pid", operand, given);
  if (given.empty()) throw UsageError("there is nothing to dump", "give -p PID");

  // A thread that is being stopped is let go at once, so Ctrl-C may end prof at any time.
  std::vector<int32_t> pids = processes_of(given);
  signal(SIGPIPE, SIG_IGN);
  raise_descriptor_limit();
  Warnings warnings;
  ModuleTable modules;
  const Plan plan;
  JitSwitches switches({}, {});
  Pipeline pipeline(plan, modules, switches, warnings);
  const std::map<int32_t, char> states = dump_threads(pids, may_stop, pipeline, warnings);
  Profile profile = Symbolizer(options.naming, warnings).name(pipeline.cut({}));
  options.apply_to(profile, warnings);
  OutputFile("-").write(list_threads_of(profile, states, is_json));
  for (const std::string& hint : profile.facts.hints) warnings.add(hint);
  console.show(warnings);
  return 0;
}

}  // namespace prof
