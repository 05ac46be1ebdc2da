#include "formats/report/report_parts.h"

#include <fmt/format.h>

#include "core/profile/view/display_text.h"

namespace prof {

Measure::Measure(const Profile& profile, const View& view)
    : profile_(profile), index_(profile.value_index(view.value)), total_(total_of(profile, index_)) {}

bool Measure::reaches(int64_t amount, double min_percent) const {
  return amount != 0 && (total_ == 0 || std::abs(percent(amount, total_)) >= min_percent);
}

std::vector<TextTable::Cell> Measure::cells(int64_t first, int64_t second,
                                            std::initializer_list<TextTable::Cell> rest) const {
  std::vector<TextTable::Cell> row;
  for (const int64_t amount : {first, second}) {
    row.push_back({percent_text(amount, total_), amount == 0 ? Ink::kFaint : ink_for_share(percent(amount, total_))});
    row.push_back({amount_text(amount, profile_.value_types[index_]), amount == 0 ? Ink::kFaint : Ink::kPlain});
  }
  row.insert(row.end(), rest);
  return row;
}

Json Measure::number(int64_t amount) const {
  const double scale = profile_.value_types[index_].scale();
  return scale == 1 ? Json(amount) : Json(static_cast<double>(amount) / scale);
}

Json Measure::json(Json fields, int64_t self, int64_t total) const {
  fields.update({{"self", number(self)},
                 {"total", number(total)},
                 {"self_percent", percent(self, total_)},
                 {"total_percent", percent(total, total_)}});
  return fields;
}

std::string Measure::document(const char* key, Json items) const {
  const ValueType& type = profile_.value_types[index_];
  return Json{{"value", type.name}, {"unit", type.shown_unit()}, {"total", number(total_)}, {key, std::move(items)}}
             .dump(2) +
         '\n';
}

std::string note_of(size_t left_out) {
  return left_out == 0 ? "" : fmt::format("({} more; --top 0 shows all)\n", left_out);
}

std::string title_of(const ReportShape& shape) {
  if (shape.grouping == Grouping::kAddress) return "instruction, and its function";
  return shape.grouping == Grouping::kLabel ? shape.label
                                            : std::string(kGroupingNames[static_cast<size_t>(shape.grouping)]);
}

}  // namespace prof
