// Takes the terminal over, and gives it back as it was on every way out: a return, an exception, Ctrl-Z or a crash.
#pragma once

#include <optional>
#include <string>

namespace prof {

/// At most one may exist. Standard output must be a terminal.
class FullScreen {
 public:
  FullScreen();
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen();

  static size_t rows();
  /// One byte, or all of an escape sequence without its "ESC [" or "ESC O", after a "[". Never blocks.
  std::optional<std::string> next_key();
  /// Replaces what is shown, unless it is the same. Lines past the last row are left out.
  void show(const std::string& text);

 private:
  std::string shown_;
  std::string typed_;
};

}  // namespace prof
