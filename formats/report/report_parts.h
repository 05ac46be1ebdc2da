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

}  // namespace prof
