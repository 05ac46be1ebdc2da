// Columns of text for a terminal or a pipe.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace prof {

struct Screen {
  size_t width = SIZE_MAX;
  bool has_colour = false;
};

enum class Ink : uint8_t { kPlain, kBold, kFaint, kRed, kYellow, kGreen };

/// How loudly to show a share, in percent.
Ink ink_for_share(double share);
std::string inked(const std::string& text, Ink ink, const Screen& screen);

class TextTable {
 public:
  struct Cell {
    std::string text;
    Ink ink = Ink::kPlain;
    bool is_name = true;  ///< Of a function, whose less telling parts may be left out.
  };

  /// The first `numbers` columns are set to the right. The last is shortened to fit, and the rest are left out if they
  /// are empty or crowd it.
  TextTable(const std::vector<std::string>& titles, size_t numbers);

  void add(std::vector<Cell> row) { rows_.push_back(std::move(row)); }
  std::string text(const Screen& screen) const;

 private:
  size_t numbers_;
  std::vector<std::vector<Cell>> rows_;
};

}  // namespace prof
