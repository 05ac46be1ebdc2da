// The options that shape a table, which `report`, `diff` and `top` share.
#pragma once

#include "cli/options/command_line.h"
#include "formats/report/reports.h"

namespace prof {

/// What standard output can show.
Screen standard_screen();

void declare_grouping(CommandLine& line, ReportShape& shape);

struct TableOptions {
  ReportShape shape{.screen = standard_screen()};
  std::optional<size_t> rows;

  void declare(CommandLine& line);
  /// JSON has every row unless the user has said otherwise.
  ReportShape with_rows(size_t usual) const;
};

/// Lines of prose, broken to fit.
std::string wrapped(const std::vector<std::string>& lines, size_t width);

}  // namespace prof
