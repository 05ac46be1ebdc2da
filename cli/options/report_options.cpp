#include "cli/options/report_options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "cli/terminal/console.h"
#include "core/base/text.h"
#include "core/profile/view/display_text.h"
#include "jit/runtimes/runtime.h"

namespace prof {

Screen standard_screen() {
  const size_t width = terminal_width(STDOUT_FILENO);
  return {width, width != SIZE_MAX && Launch::setting("NO_COLOR").empty() && Launch::setting("TERM") != "dumb"};
}

void declare_grouping(CommandLine& line, ReportShape& shape) {
  const std::string names = fmt::format("{}, address, label:KEY", fmt::join(kGroupingNames, ", "));
  line.option("--by", "WHAT", "one row for each: " + names, [&shape, names](const std::string& name) {
    if (constexpr std::string_view kPrefix = "label:"; name.starts_with(kPrefix) && name != kPrefix) {
      shape.grouping = Grouping::kLabel;
      shape.label = printable(name.substr(kPrefix.size()));
      return;
    }
    if (name == "address") {
      shape.grouping = Grouping::kAddress;
      return;
    }
    const auto* found = std::ranges::find(kGroupingNames, name);
    if (found == kGroupingNames.end())
      throw UsageError(fmt::format("--by '{}' makes no sense", name), "give one of " + names);
    shape.grouping = static_cast<Grouping>(found - kGroupingNames.begin());
  });
  line.option("--sort", "COLUMN", "self (default) or total", [&shape](const std::string& name) {
    if (name != "self" && name != "total")
      throw UsageError(fmt::format("--sort '{}' makes no sense", name), "give self or total");
    shape.sorts_by_total = name == "total";
  });
}

void TableOptions::declare(CommandLine& line) {
  line.option("-n,--top", "COUNT", "show COUNT rows (default 30; 0 for all)", [this](const std::string& text) {
    const auto count = static_cast<size_t>(parse_count("--top", text, 0, INT32_MAX));
    rows = count == 0 ? SIZE_MAX : count;
  });
  declare_grouping(line, shape);
  line.flag("--json", "print JSON in place of the table", [this] { shape.is_json = true; });
}

ReportShape TableOptions::with_rows(size_t usual) const {
  ReportShape result = shape;
  result.rows = rows.value_or(shape.is_json ? SIZE_MAX : usual);
  return result;
}

std::string wrapped(const std::vector<std::string>& lines, size_t width) {
  std::string text;
  for (std::string_view rest : lines) {
    for (size_t column = 0; !rest.empty();) {
      const std::string word = fitted(take_until(rest, ' '), width - std::min<size_t>(width, 2));
      const bool breaks = column > 0 && column + 1 + width_of(word) > width;
      text += (breaks ? "\n  " : column > 0 ? " " : "") + word;
      column = (breaks ? 2 : column + size_t{column > 0}) + width_of(word);
    }
    text += '\n';
  }
  return text;
}

}  // namespace prof
