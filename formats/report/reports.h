// The reports that go to a terminal, or as JSON to a program.
#pragma once

#include "core/profile/transform/comparison.h"
#include "core/profile/transform/pattern.h"
#include "core/profile/view/rows.h"
#include "core/profile/view/view.h"
#include "formats/report/text_table.h"

namespace prof {

struct ReportShape {
  Grouping grouping = Grouping::kFunction;
  size_t rows = SIZE_MAX;
  bool sorts_by_total = false;
  bool is_json = false;
  bool counts_the_rest = true;  ///< A last line says how many rows were left out.
  Screen screen;
};

std::string flat_report(const Profile& profile, const View& view, const ReportShape& shape);
std::string comparison_report(const Comparison& comparison, const View& view, const ReportShape& shape);

/// From the processes down; or, with `callers_of`, from the functions that match up through their callers. Throws Error
/// if none does.
std::string tree_report(const Profile& profile, const View& view, const ReportShape& shape, const Pattern* callers_of);

/// The source of the functions that match, with each line's cost. A file that is not where the profile says is sought
/// under `folders`. Throws Error if no function matches.
std::string source_report(const Profile& profile, const View& view, const ReportShape& shape, const Pattern& functions,
                          const std::vector<std::string>& folders);

}  // namespace prof
