#include "cli/terminal/full_screen.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "core/base/descriptor.h"
#include "core/base/text.h"

namespace prof {
namespace {

/// The signals that stop or end prof, other than those that the Target holds.
constexpr std::array kSignals = {SIGTSTP, SIGSEGV, SIGILL, SIGFPE, SIGABRT, SIGXCPU};

// Signal handlers use these.
int keyboard = -1;
termios original{};
std::atomic<bool> is_taken = false;

void take() {
  const pid_t foreground = tcgetpgrp(STDOUT_FILENO);
  if (is_taken || (foreground > 0 && foreground != getpgrp())) return;
  tcgetattr(STDOUT_FILENO, &original);
  termios raw = original;
  raw.c_lflag &= ~tcflag_t{ICANON | ECHO};
  is_taken = true;
  tcsetattr(STDOUT_FILENO, TCSANOW, &raw);
  write_all(STDOUT_FILENO, "\x1b[?1049h\x1b[?25l");  // The other screen, and no cursor.
}

void give_back() {
  if (!is_taken.exchange(false)) return;
  tcsetattr(STDOUT_FILENO, TCSANOW, &original);
  write_all(STDOUT_FILENO, "\x1b[?25h\x1b[?1049l");
}

void on_signal(int number) {
  const int saved = errno;
  give_back();
  if (number != SIGTSTP) signal(number, SIG_DFL);
  raise(number == SIGTSTP ? SIGSTOP : number);
  errno = saved;
}

}  // namespace

FullScreen::FullScreen() {
  const char* terminal = ttyname(STDOUT_FILENO);
  keyboard = open(terminal != nullptr ? terminal : "/dev/tty", O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (keyboard < 0) keyboard = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  for (const int number : kSignals) signal(number, on_signal);
}

FullScreen::~FullScreen() {
  give_back();
  for (const int number : kSignals) signal(number, SIG_DFL);
  close(keyboard);
}

size_t FullScreen::rows() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size.ws_row : 24;
}

// A terminal sends a sequence in one piece, so an ESC with nothing after it is the key itself.
std::optional<std::string> FullScreen::next_key() {
  std::array<char, 256> bytes{};
  if (const ssize_t count = is_taken ? read(keyboard, bytes.data(), bytes.size()) : 0; count > 0)
    typed_.append(bytes.data(), static_cast<size_t>(count));
  if (typed_.empty()) return std::nullopt;
  const bool is_sequence = typed_.size() > 2 && starts_with_any(typed_, {"\x1b[", "\x1bO"});
  const size_t length = is_sequence ? std::min(typed_.find_first_not_of("0123456789;", 2), typed_.size() - 1) + 1 : 1;
  std::string key = is_sequence ? '[' + typed_.substr(2, length - 2) : typed_.substr(0, 1);
  typed_.erase(0, length);
  return key;
}

void FullScreen::show(const std::string& text) {
  if (!is_taken) shown_.clear();
  take();
  std::string codes;
  std::string_view rest = text;
  for (size_t row = 1; row <= rows(); ++row)
    (codes += "\x1b[" + std::to_string(row) + "H\x1b[2K") += take_until(rest, '\n');
  if (is_taken && codes != shown_) write_all(STDOUT_FILENO, shown_ = codes);
}

}  // namespace prof
