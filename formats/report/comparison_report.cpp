// The table of what has changed between two sides.
#include <fmt/format.h>

#include "core/profile/transform/judge.h"
#include "core/profile/view/display_text.h"
#include "formats/report/report_parts.h"

namespace prof {
namespace {

struct Figures {
  Change change;
  Judgement judgement;
};

Json to_json(const Comparison& comparison, const Judge& judge, const Figures& figures) {
  const auto& [change, judgement] = figures;
  const double scale = comparison.type.scale();
  const double unit =
      comparison.is_absolute ? scale : static_cast<double>(comparison.totals[comparison.totals[1] != 0 ? 1 : 0]) / 100;
  return {{"before", change.before / unit},
          {"after", change.after / unit},
          {"change", change.difference() / unit},
          {"noise", judgement.direction == 0},
          {"verdict", judge.word_for(judgement.direction)},
          {"amount_before", change.before / comparison.scale / scale},
          {"amount_after", change.after / scale},
          {"margin", judgement.margin / scale}};
}

TextTable::Cell difference_cell(const Comparison& comparison, const Figures& figures) {
  const int direction = figures.judgement.direction;
  return {(direction == 0 && figures.change.difference() != 0 ? "~" : "") + comparison.difference_text(figures.change),
          direction == 0  ? Ink::kFaint
          : direction > 0 ? Ink::kRed
                          : Ink::kGreen};
}

std::vector<TextTable::Cell> cells_of(const Comparison& comparison, const Judge& judge, const Rows::Row& row,
                                      const Figures& self, const Figures& total) {
  std::vector<TextTable::Cell> cells{difference_cell(comparison, self),
                                     {comparison.amount_text(self.change.before)},
                                     {comparison.amount_text(self.change.after)},
                                     difference_cell(comparison, total)};
  const int direction = self.judgement.direction != 0 ? self.judgement.direction : total.judgement.direction;
  const std::string_view note = total.judgement.direction != 0 && total.change.before == 0  ? "new"
                                : total.judgement.direction != 0 && total.change.after == 0 ? "gone"
                                                                                            : judge.word_for(direction);
  for (const double amount : {self.change.before / comparison.scale, self.change.after}) {
    if (!comparison.is_absolute) cells.push_back({amount_text(std::llround(amount), comparison.type)});
  }
  cells.insert(cells.end(), {{std::string(note), direction == 0 ? Ink::kFaint : Ink::kBold},
                             {std::string(row.module), Ink::kFaint},
                             {row.name}});
  return cells;
}

}  // namespace

std::string comparison_report(const Comparison& comparison, const View& view, const ReportShape& shape) {
  const Judge judge(comparison);
  const Rows rows(comparison.profile, {shape.grouping, view.inlines, true, false, shape.label});
  const auto sums = rows.sum(std::cref(judge));
  // One that has too few samples to be found changed is no test.
  const auto tests = std::ranges::count_if(sums, [](const auto& sum) {
    return std::pow(sum.total.change.before + sum.total.change.after, 2) > 9 * sum.total.change.variance;
  });
  const double risk = kRiskOfRows / static_cast<double>(2 * std::max<ptrdiff_t>(tests, 1));
  std::vector<std::pair<Figures, Figures>> figures;
  figures.reserve(sums.size());
  for (const auto& [self, total] : sums)
    figures.emplace_back(Figures{self.change, judge.judge(self, risk)},
                         Figures{total.change, judge.judge(total, risk)});
  // A recording shows such time only from a threshold on, so it comes and goes by chance.
  for (size_t row = 0; row < figures.size(); ++row) {
    auto& [self, total] = figures[row];
    if (rows.all()[row].name == kUnsampledLabel && self.change.before * self.change.after == 0)
      self.judgement.direction = total.judgement.direction = 0;
  }

  const auto size_of = [&](const Figures& each) {
    return std::abs(comparison.judges_shares() ? each.change.difference()
                                               : each.judgement.after - each.judgement.before);
  };
  const auto rank = [&](size_t row) {
    const auto& [self, total] = figures[row];
    return shape.sorts_by_total ? std::pair(size_of(total), size_of(self)) : std::pair(size_of(self), size_of(total));
  };
  const auto whole =
      static_cast<double>(std::max(comparison.totals[comparison.is_absolute ? 0 : 1], comparison.totals[1]));
  const auto is_shown = [&](size_t row) {
    const auto& [self, total] = figures[row];
    return 100 * std::max({size_of(self), size_of(total), std::abs(self.change.difference()),
                           std::abs(total.change.difference())}) >
           std::max(view.min_percent, 1e-9) * whole;
  };
  size_t left_out = 0;
  Json items = Json::array();
  std::vector<std::string> titles{"self", "before", "after", "total", "note", "module", title_of(shape)};
  if (!comparison.is_absolute) titles.insert(titles.end() - 3, {"was", "is"});
  TextTable table(titles, titles.size() - 3);
  for (const size_t index : choose(rows, shape, is_shown, rank, left_out)) {
    const Rows::Row& row = rows.all()[index];
    const auto& [self, total] = figures[index];
    items.push_back({{"name", row.name},
                     {"module", row.module},
                     {"self", to_json(comparison, judge, self)},
                     {"total", to_json(comparison, judge, total)}});
    table.add(cells_of(comparison, judge, row, self, total));
  }
  if (!shape.is_json) {
    return items.empty()
               ? "nothing has changed\n"
               : table.text(shape.screen) + note_of(left_out) +
                     (comparison.is_absolute || comparison.judges_shares()
                          ? "~ is within noise\n"
                          : "~ is within noise, or has moved only because others have; the note is on the amounts\n");
  }
  const Judgement total = judge.judge(judge.total(), kRiskOfTotal);
  const double scale = comparison.type.scale();
  return Json{{"value", comparison.type.name},
              {"unit", comparison.type.shown_unit()},
              {"absolute", comparison.is_absolute},
              {"before", static_cast<double>(comparison.totals[0]) / scale},
              {"after", static_cast<double>(comparison.totals[1]) / scale},
              {"verdict", judge.word_for(total.direction)},
              {"margin", total.margin / scale},
              {"runs", comparison.runs},
              {"rows", std::move(items)}}
             .dump(2) +
         '\n';
}

}  // namespace prof
