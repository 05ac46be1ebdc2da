// The table of the sites whose live bytes grow from period to period.
#include <fmt/format.h>

#include "core/base/text.h"
#include "core/profile/view/display_text.h"
#include "core/profile/view/spelling.h"
#include "formats/report/report_parts.h"

namespace prof {

std::string with_growth(const std::string& report, std::span<const SteadyGrowth> growth, const ReportShape& shape) {
  growth = growth.first(std::min(growth.size(), shape.rows));
  if (shape.is_json) {
    Json document = Json::parse(report);
    Json& sites = document["steady_growth"] = Json::array();
    for (const SteadyGrowth& site : growth) {
      sites.push_back({{"name", site.function},
                       {"file", site.file},
                       {"line", site.line},
                       {"first", site.first},
                       {"last", site.last},
                       {"per_second", site.per_second}});
    }
    return document.dump(2) + '\n';
  }
  if (growth.empty()) return "no site's live bytes grow steadily\n\n" + report;
  TextTable table({"growth", "first", "last", "line", "site that grows steadily"}, 3);
  for (const SteadyGrowth& site : growth) {
    const bool is_slow = site.per_second < 1 << 20;
    table.add({{is_slow ? bytes_text(60 * site.per_second) + "/min" : bytes_text(site.per_second) + "/s", Ink::kRed},
               {bytes_text(site.first)},
               {bytes_text(site.last)},
               {site.line == 0 ? "" : fmt::format("{}:{}", base_name(site.file), site.line), Ink::kFaint},
               {spelled(site.function)}});
  }
  return table.text(shape.screen) + "(--hide REGEX charges a wrapper's blocks to its callers)\n\n" + report;
}

}  // namespace prof
