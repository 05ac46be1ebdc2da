// Numbers and names as text for people.
#pragma once

#include <string>

#include "core/profile/view/statistics.h"

namespace prof {

/// In a terminal's columns.
size_t width_of(std::string_view text);
/// `text` in at most `width` columns, with its middle left out if need be.
std::string fitted(std::string_view text, size_t width);
/// A function's name in at most `width` columns. Its template arguments go first, then its scopes.
std::string fitted_name(std::string_view name, size_t width);
/// In the unit that suits its size, as in "1.50 MiB".
std::string bytes_text(int64_t bytes);
std::string amount_text(int64_t amount, const ValueType& type);
/// 1234567 as "1,234,567".
std::string with_separators(int64_t number);
/// A share in percent with one decimal, which is 0.0 or 100.0 only if it is exactly that.
std::string percent_text(int64_t part, int64_t whole);

}  // namespace prof
