#include "cli/options/output_options.h"

#include <fmt/format.h>

#include <filesystem>

namespace prof {

void declare_files(CommandLine& line, OutputPlan& plan, bool for_comparisons) {
  plan.is_for_comparisons = for_comparisons;
  const std::string names = format_names(for_comparisons);
  line.option("-o,--output", "FILE",
              "write FILE (" + format_extensions(for_comparisons) + ", or - for stdout); repeatable",
              [&plan](const std::string& path) { plan.paths.push_back(path); });
  line.option("--format", "NAME", "override the extensions: " + names, [&plan, names](const std::string& name) {
    plan.format = format_named(name);
    if (plan.format == nullptr) throw UsageError(fmt::format("there is no format '{}'", name), "give one of " + names);
  });
  line.flag("--no-inline", "leave out inlined frames", [&plan] { plan.view.inlines = false; });
  line.flag("--lines", "add file:line to each frame", [&plan] { plan.view.lines = true; });
  line.flag("--threads", "add a frame for the thread", [&plan] { plan.view.threads = true; });
  line.flag("--annotate", "mark inlined and JIT frames, and stitched seams", [&plan] { plan.view.annotate = true; });
  line.option("--min-percent", "PERCENT", "leave out rows and branches smaller than that",
              [&plan](const std::string& text) {
                plan.view.min_percent = parse_percent("--min-percent", text);
                plan.has_min_percent = true;
              });
}

void declare_for_stored(CommandLine& line, OutputPlan& plan) {
  line.option("--pid", "PID", "keep only that process; repeatable, or a list with commas",
              [&plan](const std::string& text) { parse_pids("--pid", text, plan.filters.pids); });
  line.option("--label", "KEY=VALUE", "keep only the samples with that label; repeatable",
              [&plan](const std::string& text) {
                const size_t equals = text.find('=');
                if (equals == 0 || equals == std::string::npos)
                  throw UsageError(fmt::format("--label '{}' makes no sense", text),
                                   "give KEY=VALUE, such as service=checkout");
                plan.filters.labels.emplace(text.substr(0, equals), text.substr(equals + 1));
              });
  const auto bound = [&window = plan.window](const std::string& option, std::optional<Nanoseconds>& time) {
    return [&window, &time, option](const std::string& text) {
      time = parse_duration(option, text, 0);
      if (window.to && window.from.value_or(0) >= *window.to)
        throw UsageError("there is no time between --from and --to", "give a later --to; both count from the start");
    };
  };
  line.option("--from", "TIME", "leave out what came before TIME, counted from the start",
              bound("--from", plan.window.from));
  line.option("--to", "TIME", "leave out what came after TIME", bound("--to", plan.window.to));
  line.option("--markers", "FILE", "read spans, as START END NAME in monotonic nanoseconds; repeatable",
              [&plan](const std::string& path) { plan.marker_paths.push_back(path); });
  line.option("--during", "REGEX", "keep only the time inside the spans that match; repeatable",
              [&plan](const std::string& text) { plan.filters.during.push_back(parse_pattern(text)); });
  line.flag("--wakers", "charge each wait to the stack that ended it", [&plan] { plan.filters.charges_wakers = true; });
  declare_content(line, plan);
}

void declare_content(CommandLine& line, OutputPlan& plan) {
  line.option("--value", "NAME", "which value to show, such as cpu or inuse_space",
              [&plan](const std::string& name) { plan.view.value = name; });
  const auto add_to = [](std::vector<Pattern>& patterns) {
    return [&patterns](const std::string& text) { patterns.push_back(parse_pattern(text)); };
  };
  line.option("--focus", "REGEX", "keep only the stacks with a function that matches; repeatable",
              add_to(plan.filters.focus));
  line.option("--ignore", "REGEX", "drop those stacks; repeatable", add_to(plan.filters.ignore));
  line.option("--thread", "REGEX|TID", "keep only those threads; repeatable", add_to(plan.filters.threads));
  line.option("--hide-lib", "NAME", "leave out a library's frames, but no sample; repeatable",
              [&plan](const std::string& name) { plan.filters.hidden_libraries.push_back(name); });
  line.option("--hide", "REGEX", "leave out the frames that match, and charge their callers; repeatable",
              add_to(plan.filters.hidden));
  line.flag("--hide-stdlib", "the same for the standard libraries of C++, Rust and Go",
            [&plan] { plan.filters.hides_standard_library = true; });
  line.flag("--collapse-recursion", "show a cycle of calls once", [&plan] { plan.filters.collapses_recursion = true; });
  declare_names(line, plan);
}

void declare_names(CommandLine& line, OutputPlan& plan) {
  line.flag("--full-names", "keep parameter lists and hashes", [&plan] { plan.view.names = Names::kFull; });
  line.flag("--short-names", "use the terminal's short names in files and JSON too",
            [&plan] { plan.view.names = Names::kShort; });
  line.flag("--hide-runtime", "leave out the frames of interpreters and virtual machines",
            [&plan] { plan.hides_runtime = true; });
  line.option("--debug-dir", "DIR", "look for debug files in DIR too; repeatable", [&plan](const std::string& folder) {
    std::error_code ignored;
    if (!std::filesystem::is_directory(folder, ignored)) {
      throw UsageError(fmt::format("--debug-dir '{}' is not a folder", folder),
                       "give the folder that holds the debug files");
    }
    plan.naming.debug_dirs.push_back(folder);
  });
  line.flag("--debuginfod", "fetch missing debug files from the servers in DEBUGINFOD_URLS", [&plan] {
    const char* servers = std::getenv("DEBUGINFOD_URLS");
    if (servers == nullptr || *servers == '\0')
      throw UsageError("--debuginfod has no server to ask", "set DEBUGINFOD_URLS");
    plan.naming.debuginfod = true;
  });
  line.option("--debuginfod-timeout", "TIME", "give up on a server that is silent for TIME (default 10s)",
              [&plan](const std::string& text) {
                plan.naming.debuginfod_patience = parse_duration("--debuginfod-timeout", text);
              });
}

}  // namespace prof
