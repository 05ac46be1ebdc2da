// Tables with one row for each function, line, module, thread, process, address or label.
#include <fmt/format.h>

#include <algorithm>

#include "core/profile/view/spelling.h"
#include "formats/report/report_parts.h"

namespace prof {
namespace {

/// A caller's address is the last byte of its call, which is shown as that call where the binary can be read.
void add_address(const Rows::Row& row, const View& view, const ReportShape& shape, Json& fields,
                 std::vector<TextTable::Cell>& cells) {
  const std::optional<ListedInstruction> instruction =
      shape.instruction_at ? shape.instruction_at(*row.location) : std::nullopt;
  const uint64_t address = instruction ? instruction->address : row.location->address;
  fields["address"] = address;
  cells.insert(cells.begin(), {address == 0 ? "" : fmt::format("{:x}", address), Ink::kFaint});
  if (!instruction) return;
  fields["instruction"] = instruction->text;
  const std::string callee = view.shortens(true) ? spelled(instruction->callee) : instruction->callee;
  cells.back() = {fmt::format("{:<32}  {}", instruction->text + (callee.empty() ? "" : "  <" + callee + ">"), row.name),
                  Ink::kPlain, false};
}

}  // namespace

std::string flat_report(const Profile& profile, const View& view, const ReportShape& shape,
                        std::vector<std::string>* names) {
  const Measure measure(profile, view);
  const Rows rows(profile, {shape.grouping, view.inlines, false, shape.is_json, shape.label});
  const auto sums = rows.sum(measure);
  const auto rank = [&](size_t row) {
    const int64_t self = std::abs(sums[row].self);
    const int64_t total = std::abs(sums[row].total);
    return shape.sorts_by_total ? std::pair(total, self) : std::pair(self, total);
  };
  size_t left_out = 0;
  Json items = Json::array();
  std::vector<std::string> titles{"self%", "self", "total%", "total", "module", title_of(shape)};
  if (shape.grouping == Grouping::kAddress) titles.insert(titles.end() - 2, "address");
  TextTable table(titles, titles.size() - 2);
  for (const size_t index : choose(
           rows, shape, [&](size_t row) { return measure.reaches(sums[row].total, view.min_percent); }, rank,
           left_out)) {
    const Rows::Row& row = rows.all()[index];
    Json fields{{"name", row.name}, {"module", row.module}};
    std::vector<TextTable::Cell> words{{std::string(row.module), Ink::kFaint}, {row.name}};
    if (row.location != nullptr) add_address(row, view, shape, fields, words);
    if (names != nullptr) names->push_back(row.name);
    if (shape.is_json) {
      items.push_back(measure.json(std::move(fields), sums[index].self, sums[index].total));
    } else {
      std::vector<TextTable::Cell> cells = measure.cells(sums[index].self, sums[index].total, {});
      cells.insert(cells.end(), words.begin(), words.end());
      table.add(std::move(cells));
    }
  }
  return shape.is_json ? measure.document("rows", std::move(items)) : table.text(shape.screen) + note_of(left_out);
}

}  // namespace prof
