// A regular expression that a user has given, in RE2's syntax. Matching takes linear time, whatever the expression.
#pragma once

#include <memory>

#include "core/profile/profile.h"

namespace re2 {
class RE2;
}

namespace prof {

class Pattern {
 public:
  /// Throws std::invalid_argument.
  explicit Pattern(const std::string& text);

  const std::string& text() const;
  bool is_found_in(std::string_view name) const;
  /// By sample, whether it is found in the name of one of its frames. If it has a semicolon it is sought in the folded
  /// stack instead, so that it can speak of callers.
  std::vector<bool> match_samples(const Profile& profile) const;

 private:
  std::shared_ptr<const re2::RE2> expression_;
};

}  // namespace prof
