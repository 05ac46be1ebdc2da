#include "cli/terminal/row_browser.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>

namespace prof {

void RowBrowser::choose_shown() {
  const std::string sought = absl::AsciiStrToLower(sought_);
  shown_.clear();
  for (size_t row = 0; row < rows_.size(); ++row) {
    if (absl::StrContains(absl::AsciiStrToLower(rows_[row].name), sought)) shown_.push_back(row);
  }
  const auto is_followed = [&](size_t row) { return !followed_.empty() && rows_[row].name == followed_; };
  if (place_ < shown_.size() && is_followed(shown_[place_])) return;
  const auto found = std::ranges::find_if(shown_, is_followed);
  place_ = found != shown_.end() ? static_cast<size_t>(found - shown_.begin())
                                 : std::min(place_, std::max<size_t>(shown_.size(), 1) - 1);
}

void RowBrowser::replace(std::vector<Row> rows) {
  rows_ = std::move(rows);
  choose_shown();
}

void RowBrowser::search(std::string text) {
  sought_ = std::move(text);
  if (!sought_.empty()) place_ = 0;
  choose_shown();
}

void RowBrowser::press(std::string_view key, size_t height) {
  const auto page = static_cast<ptrdiff_t>(height);
  const ptrdiff_t all = std::ssize(shown_);
  const std::initializer_list<std::pair<std::string_view, ptrdiff_t>> moves = {
      {"[A", -1},   {"k", -1},     {"[B", 1},   {"j", 1},    {"[5~", -page}, {"[6~", page},
      {"[H", -all}, {"[1~", -all}, {"g", -all}, {"[F", all}, {"[4~", all},   {"G", all}};
  const auto* move = std::ranges::find(moves, key, [](const auto& each) { return each.first; });
  if (move == moves.end() || all == 0) return;
  place_ = static_cast<size_t>(std::clamp<ptrdiff_t>(static_cast<ptrdiff_t>(place_) + move->second, 0, all - 1));
  follow_selected();
}

std::string RowBrowser::position() const {
  return fmt::format("{} of {}", shown_.empty() ? 0 : place_ + 1, shown_.size());
}

std::string RowBrowser::text(size_t height) {
  top_ = std::min({std::max(top_ + height, place_ + 1) - height, place_, std::max(shown_.size(), height) - height});
  std::string lines;
  for (size_t place = top_; place < std::min(top_ + height, shown_.size()); ++place) {
    const std::string& line = rows_[shown_[place]].text;
    // In reverse video, which each cell's colour would end.
    lines +=
        place == place_ ? "\x1b[7m" + absl::StrReplaceAll(line, {{"\x1b[0m", "\x1b[0;7m"}}) + "\x1b[0m\n" : line + '\n';
  }
  return lines;
}

}  // namespace prof
