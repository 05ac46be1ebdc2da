// Functions' source text, with the cost of each line.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/profile/view/display_text.h"
#include "formats/report/report_parts.h"
#include "formats/source_file.h"
#include "formats/summary/advice.h"

namespace prof {
namespace {

using Cost = Rows::Sum<int64_t>;

struct SourceListing {
  std::string_view name;
  Cost cost;
  std::map<std::string_view, std::map<uint32_t, Cost>> files;
};

std::vector<SourceListing> find_listings(const Profile& profile, const View& view, const Measure& measure,
                                         const Pattern& pattern) {
  std::map<std::string_view, SourceListing> by_name;
  for (const Grouping grouping : {Grouping::kFunction, Grouping::kLine}) {
    const Rows rows(profile, {grouping, view.inlines, grouping == Grouping::kFunction});
    const auto sums = rows.sum(measure);
    for (size_t row = 0; row < sums.size(); ++row) {
      const Line& line = *rows.all()[row].line;
      const Function& function = profile.functions[line.function];
      if (sums[row].total == 0) continue;
      if (grouping == Grouping::kFunction && pattern.is_found_in(function.name))
        by_name[function.name] = {function.name, sums[row]};
      if (grouping == Grouping::kFunction || line.number == 0 || !by_name.contains(function.name)) continue;
      Cost& cost = by_name[function.name].files[function.file][line.number];
      cost = {cost.self + sums[row].self, cost.total + sums[row].total};
    }
  }
  if (by_name.empty())
    throw Error(fmt::format("no function matches '{}'", pattern.text()), "`prof report --top 0` lists them");
  std::vector<SourceListing> listings;
  listings.reserve(by_name.size());
  for (auto& [name, listing] : by_name) listings.push_back(std::move(listing));
  std::ranges::stable_sort(listings, std::greater{}, [](const SourceListing& listing) { return listing.cost.total; });
  return listings;
}

/// The first that has a function of that name, of which there is one.
const Location& location_of(std::string_view name, const Profile& profile) {
  const auto is_it = [&](const Line& line) { return profile.functions[line.function].name == name; };
  return *std::ranges::find_if(profile.locations,
                               [&](const Location& each) { return std::ranges::any_of(each.lines, is_it); });
}

std::string list_file(const Measure& measure, const SourceFile& source, const std::map<uint32_t, Cost>& costs,
                      const Screen& screen, Json& items) {
  constexpr uint64_t kContext = 4;
  std::set<uint64_t> shown;
  for (const auto& [number, cost] : costs) {
    shown.insert(number);
    for (uint64_t near = std::max<uint64_t>(number, kContext + 1) - kContext;
         near <= std::min(number + kContext, source.lines.size()); ++near)
      shown.insert(near);
  }
  TextTable table({"self%", "self", "total%", "total", "line", "source"}, 5);
  for (const uint64_t number : shown) {
    const auto found = costs.find(static_cast<uint32_t>(number));
    const Cost cost = found == costs.end() ? Cost{} : found->second;
    const std::string text = number <= source.lines.size() ? printable(source.lines[number - 1]) : "";
    items.push_back(measure.json({{"line", number}, {"text", text}}, cost.self, cost.total));
    if (number != *shown.begin() && !shown.contains(number - 1)) table.add({{}, {}, {}, {}, {"...", Ink::kFaint}, {}});
    std::vector<TextTable::Cell> cells =
        measure.cells(cost.self, cost.total, {{std::to_string(number), Ink::kFaint}, {text, Ink::kPlain, false}});
    if (found == costs.end()) std::fill_n(cells.begin(), 4, TextTable::Cell{});
    table.add(std::move(cells));
  }
  return table.text(screen);
}

}  // namespace

std::string source_report(const Profile& profile, const View& view, const ReportShape& shape,
                          const Pattern& functions) {
  const Measure measure(profile, view);
  const std::vector<SourceListing> listings = find_listings(profile, view, measure, functions);
  std::string text;
  Json items = Json::array();
  for (const SourceListing& listing : std::span(listings).first(std::min(listings.size(), shape.rows))) {
    const std::string heading =
        fmt::format("{}: {} self, {} total", listing.name, percent_text(listing.cost.self, measure.total()),
                    percent_text(listing.cost.total, measure.total()));
    text += (text.empty() ? "" : "\n") + inked(fitted(heading, shape.screen.width), Ink::kBold, shape.screen) + '\n';
    if (listing.files.empty()) text += advice_for_lines(location_of(listing.name, profile), profile).text() + '\n';
    Json files = Json::array();
    for (const auto& [path, costs] : listing.files) {
      const SourceFile source = read_source(path, view.source_dirs, profile.start_time);
      Json lines = Json::array();
      text += fitted(path, shape.screen.width) + '\n' + (source.problem.empty() ? "" : source.problem + '\n') +
              list_file(measure, source, costs, shape.screen, lines);
      files.push_back({{"file", path}, {"lines", std::move(lines)}});
    }
    items.push_back(
        measure.json({{"name", listing.name}, {"files", std::move(files)}}, listing.cost.self, listing.cost.total));
  }
  if (listings.size() > shape.rows)
    text += fmt::format("({} more functions match; --top 0 shows all)\n", listings.size() - shape.rows);
  return shape.is_json ? measure.document("functions", std::move(items)) : text;
}

}  // namespace prof
