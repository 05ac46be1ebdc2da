// The reports that go to a terminal, or as JSON to a program.
#pragma once

#include "core/profile/transform/comparison.h"
#include "core/profile/transform/pattern.h"
#include "core/profile/view/listing.h"
#include "core/profile/view/rows.h"
#include "core/profile/view/view.h"
#include "formats/report/text_table.h"
#include "formats/summary/heap_periods.h"

namespace prof {

struct ReportShape {
  Grouping grouping = Grouping::kFunction;
  std::string label;  ///< The key, for Grouping::kLabel.
  size_t rows = SIZE_MAX;
  bool sorts_by_total = false;
  bool is_json = false;
  bool counts_the_rest = true;  ///< A last line says how many rows were left out.
  Screen screen;
  /// For Grouping::kAddress. May be empty.
  std::function<std::optional<ListedInstruction>(const Location&)> instruction_at;
};

/// `names` gets those of the rows, in order.
std::string flat_report(const Profile& profile, const View& view, const ReportShape& shape,
                        std::vector<std::string>* names = nullptr);
/// A flat report, with the sites that grow put before it, or into its JSON.
std::string with_growth(const std::string& report, std::span<const SteadyGrowth> growth, const ReportShape& shape);
std::string comparison_report(const Comparison& comparison, const View& view, const ReportShape& shape);

/// From the processes down; or, with `callers_of`, from the functions that match up through their callers. Throws Error
/// if none does.
std::string tree_report(const Profile& profile, const View& view, const ReportShape& shape, const Pattern* callers_of);

/// The source of the functions that match, with each line's cost. A file that is not where the profile says is sought
/// under the view's folders. Throws Error if no function matches.
std::string source_report(const Profile& profile, const View& view, const ReportShape& shape, const Pattern& functions);

}  // namespace prof
