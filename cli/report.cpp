// `prof report`: shows a stored profile, or converts it.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "cli/commands.h"
#include "cli/outputs.h"
#include "formats/heap_summary.h"
#include "formats/pprof.h"
#include "formats/summary.h"
#include "formats/table.h"
#include "symbolize/renaming.h"

namespace prof {
namespace {

constexpr std::string_view kSynopsis = R"(Usage: prof report [OPTIONS] [FILE]

Show the hottest functions of a stored profile (default: prof.pb.gz; - for standard input), or convert it with -o.
)";

Profile load(const std::string& path) {
  const Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const std::optional<std::string> bytes = file ? read_all(file.get(), kLargestProfile) : std::nullopt;
  if (!bytes) {
    throw Error(fmt::format("cannot read {}: {}", path, errno_text(errno)),
                "name a profile, or make one with `prof record`");
  }
  try {
    if (bytes->size() > kLargestProfile)
      throw Error(fmt::format("it is over the limit of {} MiB", kLargestProfile >> 20), "check that it is a profile");
    return read_pprof(*bytes);
  } catch (const Error& error) {
    throw std::runtime_error(fmt::format("cannot read {}: {}", path, error.what()));
  }
}

void add_names(Profile& profile, NamingOptions naming, Console& console) {
  naming.on_progress = [&](const std::string& activity) {
    console.status(activity);
    return true;
  };
  Warnings warnings;
  name_again(profile, naming, warnings);
  console.clear_status();
  console.show(warnings);
}

void show_table(const Profile& profile, const View& view, size_t rows) {
  const Quality quality = quality_of(profile);
  std::string text;
  if (!profile.facts.event.empty()) {
    for (const std::string& word : profile.facts.command)
      text += word + (&word == &profile.facts.command.back() ? '\n' : ' ');
    text += headline(profile, quality) + '\n';
    if (profile.facts.heap) {
      for (const HeapFigure& figure : heap_figures(profile)) text += figure.total + '\n';
    }
    for (const std::string& remark : remarks(profile, quality)) text += remark + '\n';
    text += '\n';
  }
  OutputFile("-").write(text +
                        write_table(profile, view, {rows == 0 ? SIZE_MAX : rows, terminal_width(STDOUT_FILENO)}));
}

}  // namespace

int run_report(Arguments arguments, Console& console) {
  std::vector<std::string> paths;
  OutputOptions options;
  size_t rows = 30;
  CommandLine line("report", std::string(kSynopsis));
  line.operands(paths, false);
  line.option("-n,--top", "COUNT", "show COUNT functions (default 30; 0 for all)",
              [&](const std::string& text) { rows = static_cast<size_t>(parse_count("--top", text, 0, INT32_MAX)); });
  options.declare(line);
  line.flag("-q,--quiet", "print only errors and warnings besides the report", [&] { console.be_quiet(); });
  if (!line.parse(arguments)) return 0;
  if (paths.size() > 1) throw UsageError("more than one profile is given", "give one");

  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  Outputs outputs(options, false);
  Profile profile = load(paths.empty() ? std::string(kDefaultProfile) : paths.front());
  profile.value_index(options.view.value);
  if (!options.naming.debug_dirs.empty() || options.naming.debuginfod) add_names(profile, options.naming, console);
  options.apply_to(profile);

  const Outputs::Outcome outcome = outputs.write(profile);
  if (outcome.written.empty() && outcome.failures.empty()) show_table(profile, options.view, rows);
  for (const std::string& path : outcome.written) {
    if (path != "-") console.say("wrote " + path);
  }
  for (const std::string& failure : outcome.failures) console.error(failure);
  return outcome.failures.empty() ? 0 : kFailed;
}

}  // namespace prof
