#include "cli/terminal/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/descriptor.h"
#include "core/base/text.h"
#include "core/profile/view/display_text.h"

namespace prof {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

}  // namespace

size_t terminal_width(int fd) {
  winsize size{};
  if (ioctl(fd, TIOCGWINSZ, &size) != 0) return SIZE_MAX;
  return size.ws_col > 0 ? size.ws_col : 80;
}

void Console::line(std::string_view prefix, std::string_view text) {
  clear_status();
  write_all(STDERR_FILENO, std::string(prefix) + printable(text) + '\n');
}

void Console::show(Warnings& warnings) {
  for (const std::string& text : warnings.take_new()) line("prof: warning: ", text);
}

void Console::say(std::string_view text) {
  if (!quiet_) line("prof: ", text);
}

void Console::detail(std::string_view text) {
  if (!quiet_) line("      ", text);
}

void Console::status(std::string_view text) {
  if (quiet_ || now() - last_status_ < 100 * kMillisecond) return;
  last_status_ = now();
  const size_t width = terminal_width(STDERR_FILENO);
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  if (width == SIZE_MAX || (foreground > 0 && foreground != getpgrp())) return;
  shows_status_ = true;
  write_all(STDERR_FILENO, std::string(kEraseLine) + fitted("prof: " + printable(text), width - 1));
}

void Console::clear_status() {
  if (std::exchange(shows_status_, false)) write_all(STDERR_FILENO, kEraseLine);
}

}  // namespace prof
