// The table of the hottest functions, for a terminal.
#pragma once

#include "core/profile/statistics.h"
#include "formats/view.h"

namespace prof {

struct TableShape {
  size_t rows = SIZE_MAX;
  size_t width = SIZE_MAX;  ///< Names are shortened to fit.
};

std::string write_table(const Profile& profile, const View& view, const TableShape& shape);

/// `text` in at most `width` characters, with its middle left out if need be.
std::string fitted(std::string_view text, size_t width);

/// In the unit that suits its size, as in "1.50 MiB".
std::string bytes_text(int64_t bytes);
std::string amount_text(int64_t amount, const ValueType& type);
/// 1234567 as "1,234,567".
std::string with_separators(int64_t number);

/// A share in percent with one decimal, which is 0.0 or 100.0 only if it is exactly that.
std::string percent_text(int64_t part, int64_t whole);

}  // namespace prof
