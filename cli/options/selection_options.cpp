#include "cli/options/selection_options.h"

namespace prof {

void declare_selection(CommandLine& line, Selection& selection) {
  line.option("-p,--pid", "PID", "a running process; repeatable, or a list with commas",
              [&selection](const std::string& text) { parse_pids("-p", text, selection.pids); });
  line.option(
      "--name", "REGEX", "the running processes whose name matches; repeatable", [&selection](const std::string& text) {
        selection.is_named = [pattern = parse_pattern(text), others = selection.is_named](std::string_view name) {
          return pattern.is_found_in(name) || (others && others(name));
        };
      });
  line.flag("--children", "their descendants that already exist too", [&selection] { selection.has_children = true; });
}

void check_selection(const Selection& selection) {
  if (selection.has_children && !selection)
    throw UsageError("--children needs -p or --name", "leave it out: a command's children are always followed");
}

}  // namespace prof
