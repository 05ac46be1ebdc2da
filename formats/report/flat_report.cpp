// Tables with one row for each function, line, module, thread or process.
#include <fmt/format.h>

#include <algorithm>

#include "formats/report/report_parts.h"

namespace prof {
namespace {

/// The indexes of the rows to show, by falling `rank`. `left_out` gets the number that the shape has no room for.
template <class IsShown, class Rank>
std::vector<size_t> choose(const Rows& rows, const ReportShape& shape, IsShown is_shown, Rank rank, size_t& left_out) {
  std::vector<size_t> order;
  for (size_t row = 0; row < rows.all().size(); ++row) {
    if (is_shown(row)) order.push_back(row);
  }
  const size_t count = std::min(order.size(), shape.rows);
  const auto name = [&](size_t row) { return std::tie(rows.all()[row].name, rows.all()[row].module); };
  std::ranges::partial_sort(order, order.begin() + static_cast<ptrdiff_t>(count), [&](size_t a, size_t b) {
    return rank(a) != rank(b) ? rank(a) > rank(b) : name(a) < name(b);
  });
  left_out = shape.counts_the_rest ? order.size() - count : 0;
  order.resize(count);
  return order;
}

std::string note_of(size_t left_out) {
  return left_out == 0 ? "" : fmt::format("({} more; --top 0 shows all)\n", left_out);
}

std::string title_of(Grouping grouping) { return std::string(kGroupingNames[static_cast<size_t>(grouping)]); }

}  // namespace

std::string flat_report(const Profile& profile, const View& view, const ReportShape& shape) {
  const Measure measure(profile, view);
  const Rows rows(profile, {shape.grouping, view.inlines});
  const auto sums = rows.sum(measure);
  const auto rank = [&](size_t row) {
    const int64_t self = std::abs(sums[row].self);
    const int64_t total = std::abs(sums[row].total);
    return shape.sorts_by_total ? std::pair(total, self) : std::pair(self, total);
  };
  size_t left_out = 0;
  Json items = Json::array();
  TextTable table({"self%", "self", "total%", "total", "module", title_of(shape.grouping)}, 4);
  for (const size_t index : choose(
           rows, shape, [&](size_t row) { return measure.reaches(sums[row].total, view.min_percent); }, rank,
           left_out)) {
    const Rows::Row& row = rows.all()[index];
    if (shape.is_json) {
      items.push_back(measure.json({{"name", row.name}, {"module", row.module}}, sums[index].self, sums[index].total));
    } else {
      table.add(
          measure.cells(sums[index].self, sums[index].total, {{std::string(row.module), Ink::kFaint}, {row.name}}));
    }
  }
  return shape.is_json ? measure.document("rows", std::move(items)) : table.text(shape.screen) + note_of(left_out);
}

std::string comparison_report(const Comparison& comparison, const View& view, const ReportShape& shape) {
  const Rows rows(comparison.profile, {shape.grouping, view.inlines, true});
  const auto sums = rows.sum([&](size_t sample) { return comparison.changes[sample]; });
  const auto whole =
      static_cast<double>(std::max(comparison.totals[comparison.is_absolute ? 0 : 1], comparison.totals[1]));
  const auto rank = [&](size_t row) {
    const double self = std::abs(sums[row].self.difference());
    const double total = std::abs(sums[row].total.difference());
    return shape.sorts_by_total ? std::pair(total, self) : std::pair(self, total);
  };
  const auto is_shown = [&](size_t row) {
    return 100 * std::max(rank(row).first, rank(row).second) > std::max(view.min_percent, 1e-9) * whole;
  };
  const auto describe = [&](const Change& change) {
    const double unit = comparison.is_absolute
                            ? comparison.type.scale()
                            : static_cast<double>(comparison.totals[comparison.totals[1] != 0 ? 1 : 0]) / 100;
    return Json{{"before", change.before / unit},
                {"after", change.after / unit},
                {"change", change.difference() / unit},
                {"noise", comparison.is_noise(change)}};
  };
  const auto difference = [&](const Change& change) {
    const bool is_noise = comparison.is_noise(change);
    return TextTable::Cell{(is_noise && change.difference() != 0 ? "~" : "") + comparison.difference_text(change),
                           is_noise                  ? Ink::kFaint
                           : change.difference() > 0 ? Ink::kRed
                                                     : Ink::kGreen};
  };
  size_t left_out = 0;
  Json items = Json::array();
  TextTable table({"self", "before", "after", "total", "note", "module", title_of(shape.grouping)}, 4);
  for (const size_t index : choose(rows, shape, is_shown, rank, left_out)) {
    const Rows::Row& row = rows.all()[index];
    const auto& [self, total] = sums[index];
    items.push_back({{"name", row.name}, {"module", row.module}, {"self", describe(self)}, {"total", describe(total)}});
    const std::string_view note =
        comparison.is_noise(total) && !comparison.is_noise(self) ? "" : comparison.verdict(total);
    table.add({difference(self),
               {comparison.amount_text(self.before)},
               {comparison.amount_text(self.after)},
               difference(total),
               {std::string(note), note == "noise" ? Ink::kFaint : Ink::kBold},
               {std::string(row.module), Ink::kFaint},
               {row.name}});
  }
  if (!shape.is_json)
    return items.empty() ? "nothing has changed\n"
                         : table.text(shape.screen) + note_of(left_out) + "~ is within sampling noise\n";
  const auto total = [&](size_t side) {
    return static_cast<double>(comparison.totals[side]) / comparison.type.scale();
  };
  return Json{{"value", comparison.type.name},
              {"unit", comparison.type.shown_unit()},
              {"absolute", comparison.is_absolute},
              {"before", total(0)},
              {"after", total(1)},
              {"rows", std::move(items)}}
             .dump(2) +
         '\n';
}

}  // namespace prof
