// prof's own messages, which all go to standard error.
#pragma once

#include <string>

#include "core/base/clock.h"
#include "core/base/warnings.h"

namespace prof {

/// The columns of the terminal at `fd`; SIZE_MAX if it is not a terminal.
size_t terminal_width(int fd);

/// Every text is made printable first. One thread at a time may use it.
class Console {
 public:
  Console() = default;
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { clear_status(); }

  /// Leaves only errors and warnings.
  void be_quiet() { quiet_ = true; }

  bool is_quiet() const { return quiet_; }
  void error(std::string_view text) { line("prof: ", text); }
  /// Shows those that have not been shown.
  void show(Warnings& warnings);
  void say(std::string_view text);
  /// A line under the one before.
  void detail(std::string_view text);

  /// A line that the next one overwrites. It appears only on a terminal, and at most a few times a second.
  void status(std::string_view text);
  void clear_status();

 private:
  void line(std::string_view prefix, std::string_view text);

  bool quiet_ = false;
  bool shows_status_ = false;
  Nanoseconds last_status_ = 0;
};

}  // namespace prof
