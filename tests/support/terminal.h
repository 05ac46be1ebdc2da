// A pseudo-terminal for a Job to run on.
#pragma once

#include <string>

#include "core/base/descriptor.h"

namespace prof::test {

class Terminal {
 public:
  explicit Terminal(uint16_t columns = 80);

  const std::string& path() const { return path_; }
  void type(std::string_view keys) const { write_all(master_.get(), keys); }
  /// What has been shown since the last call, up to and with `text`. Throws if that takes a minute.
  std::string read_until(std::string_view text);
  /// Whether it echoes and edits lines, as a shell leaves it.
  bool is_cooked() const;

 private:
  Descriptor master_;
  std::string path_;
  Descriptor slave_;  ///< Held so that the master never hangs up.
  std::string unread_;
};

}  // namespace prof::test
