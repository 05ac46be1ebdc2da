// Rows of text that a user scrolls, searches and selects among, while they are replaced under them.
#pragma once

#include <string>
#include <vector>

namespace prof {

class RowBrowser {
 public:
  struct Row {
    std::string text;
    std::string name;  ///< By which it is searched for, and known again.
  };

  /// Once the user has moved the selection, it stays with its name.
  void replace(std::vector<Row> rows);
  /// Keeps only the rows whose name has `text`, in either case.
  void search(std::string text);
  const std::string& sought() const { return sought_; }
  /// Moves the selection, if `key` is one for that. `height` is how many rows are shown.
  void press(std::string_view key, size_t height);
  /// As if the user had moved to the selected row.
  void follow_selected() { followed_ = selected()->name; }

  /// Null if there are no rows.
  const Row* selected() const { return shown_.empty() ? nullptr : &rows_[shown_[place_]]; }
  /// As in "3 of 120".
  std::string position() const;
  /// Up to `height` lines, among them the selected one.
  std::string text(size_t height);

 private:
  void choose_shown();

  std::vector<Row> rows_;
  std::string sought_;
  std::vector<size_t> shown_;  ///< Indexes of rows.
  size_t place_ = 0;           ///< In those.
  size_t top_ = 0;
  std::string followed_;  ///< Empty until the user has chosen a row.
};

}  // namespace prof
