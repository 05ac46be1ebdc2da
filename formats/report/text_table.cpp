#include "formats/report/text_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "core/profile/view/display_text.h"

namespace prof {

Ink ink_for_share(double share) { return share >= 10 ? Ink::kRed : share >= 2 ? Ink::kYellow : Ink::kPlain; }

std::string inked(const std::string& text, Ink ink, const Screen& screen) {
  constexpr std::array kCodes = {0, 1, 2, 31, 33, 32};
  return !screen.has_colour || ink == Ink::kPlain
             ? text
             : fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<size_t>(ink)], text);
}

TextTable::TextTable(const std::vector<std::string>& titles, size_t numbers) : numbers_(numbers), rows_(1) {
  for (const std::string& title : titles) rows_.front().push_back({title, Ink::kBold});
}

std::string TextTable::text(const Screen& screen) const {
  constexpr size_t kWidestWords = 24;
  constexpr size_t kNarrowestName = 24;
  const size_t last = rows_.front().size() - 1;
  std::vector<size_t> widths(last);  // With the gap that follows; 0 for a column that is left out.
  for (size_t column = 0; column < last; ++column) {
    for (size_t row = 1; row < rows_.size(); ++row)
      widths[column] = std::max(widths[column], width_of(rows_[row][column].text));
    if (column >= numbers_ && widths[column] == 0) continue;
    widths[column] =
        std::clamp(widths[column], rows_.front()[column].text.size(), column < numbers_ ? SIZE_MAX : kWidestWords) + 2;
  }
  const auto used = [&] { return std::accumulate(widths.begin(), widths.end(), size_t{0}); };
  for (size_t column = last; column > 1 && used() + kNarrowestName > screen.width;) widths[--column] = 0;

  std::string text;
  for (const std::vector<Cell>& row : rows_) {
    for (size_t column = 0; column < last; ++column) {
      if (widths[column] == 0) continue;
      const std::string cell = fitted(row[column].text, widths[column] - 2);
      const std::string padding(widths[column] - 2 - width_of(cell), ' ');
      text += (column < numbers_ ? padding + inked(cell, row[column].ink, screen)
                                 : inked(cell, row[column].ink, screen) + padding) +
              "  ";
    }
    text +=
        inked((row[last].is_name ? fitted_name : fitted)(row[last].text, screen.width - std::min(screen.width, used())),
              row[last].ink, screen) +
        '\n';
  }
  return text;
}

}  // namespace prof
