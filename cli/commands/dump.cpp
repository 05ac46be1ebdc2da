// `prof dump`: every thread's stack, once.
#include <csignal>

#include "cli/commands/commands.h"
#include "cli/options/output_options.h"
#include "cli/options/selection_options.h"
#include "core/record/dump/thread_dump.h"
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
  Selection selection;
  OutputPlan options;
  bool is_json = false;
  bool may_stop = true;
  CommandLine line("dump", std::string(kDumpSynopsis));
  line.operands(operands, false);
  declare_selection(line, selection);
  line.flag("--no-stop", "never stop a thread, at the price of poorer stacks", [&] { may_stop = false; });
  line.flag("--json", "print JSON", [&] { is_json = true; });
  declare_names(line, options);
  if (!line.parse(arguments)) return 0;
  for (const std::string& operand : operands) parse_pids("the pid", operand, selection.pids);
  check_selection(selection);
  if (!selection) throw UsageError("there is nothing to dump", "give -p PID");

  // A thread that is being stopped is let go at once, so Ctrl-C may end prof at any time.
  std::vector<int32_t> pids = selection.find_first();
  signal(SIGPIPE, SIG_IGN);
  raise_descriptor_limit();
  Warnings warnings;
  ModuleTable modules;
  const Plan plan;
  JitSwitches switches({}, {});
  Pipeline pipeline(plan, modules, switches, warnings);
  const FactsByTid threads = dump_threads(pids, selection.pids.size(), may_stop, pipeline, modules, warnings);
  Profile profile = Symbolizer(options.naming, warnings).name(pipeline.cut({}));
  options.apply_to(profile, warnings);
  if (options.view.shortens(!is_json)) shorten_names(profile);
  OutputFile("-").write(list_threads_of(profile, threads, is_json));
  for (const std::string& hint : profile.facts.hints) warnings.add(hint);
  console.show(warnings);
  return 0;
}

}  // namespace prof
