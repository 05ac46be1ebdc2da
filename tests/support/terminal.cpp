#include "tests/support/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

#include "core/base/clock.h"

namespace prof::test {

Terminal::Terminal(uint16_t columns) : master_(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)) {
  const winsize size{.ws_row = 24, .ws_col = columns};
  if (unlockpt(master_.get()) != 0 || ioctl(master_.get(), TIOCSWINSZ, &size) != 0)
    throw std::runtime_error("no terminal");
  path_ = ptsname(master_.get());
  slave_ = Descriptor(open(path_.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC));
}

std::string Terminal::read_until(std::string_view text) {
  for (const Nanoseconds deadline = now() + 60 * kSecond; unread_.find(text) == std::string::npos;) {
    if (now() > deadline)
      throw std::runtime_error("the terminal never showed " + std::string(text) + ", only:\n" + unread_);
    pollfd readable{master_.get(), POLLIN, 0};
    std::array<char, 4096> chunk;
    if (poll(&readable, 1, 100) == 1)
      unread_.append(chunk.data(),
                     static_cast<size_t>(std::max<ssize_t>(read(master_.get(), chunk.data(), chunk.size()), 0)));
  }
  std::string shown = unread_.substr(0, unread_.find(text) + text.size());
  unread_.erase(0, shown.size());
  return shown;
}

bool Terminal::is_cooked() const {
  termios modes{};
  return tcgetattr(master_.get(), &modes) == 0 && (modes.c_lflag & (ICANON | ECHO)) == (ICANON | ECHO);
}

}  // namespace prof::test
