// What the reports share. It speaks in JSON values, so only their sources include it.
#pragma once

#include <nlohmann/json.hpp>

#include "formats/report/reports.h"

namespace prof {

using Json = nlohmann::ordered_json;

/// The value that a report shows.
class Measure {
 public:
  Measure(const Profile& profile, const View& view);

  int64_t operator()(size_t sample) const { return profile_.samples[sample].values[index_]; }
  int64_t total() const { return total_; }
  bool reaches(int64_t amount, double min_percent) const;

  /// The share and the amount of each, then `rest`.
  std::vector<TextTable::Cell> cells(int64_t first, int64_t second, std::initializer_list<TextTable::Cell> rest) const;
  /// `fields`, with the self and total amounts and shares added.
  Json json(nlohmann::ordered_json fields, int64_t self, int64_t total) const;
  /// The whole document: what the value is, and `items` under `key`.
  std::string document(const char* key, Json items) const;

 private:
  Json number(int64_t amount) const;

  const Profile& profile_;
  size_t index_;
  int64_t total_;
};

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

std::string note_of(size_t left_out);
/// Of the column with the rows' names.
std::string title_of(const ReportShape& shape);

}  // namespace prof
