// A regular expression that a user has given, in RE2's syntax. Matching takes linear time, whatever the expression.
#pragma once

#include <memory>
#include <set>

#include "core/profile/transform/short_names.h"

namespace re2 {
class RE2;
}

namespace prof {

class Pattern {
 public:
  /// Throws std::invalid_argument.
  explicit Pattern(const std::string& text);

  /// One for that name and no other.
  static Pattern exactly(std::string_view name);
  /// One that is also found in a name whose other spelling has it.
  Pattern in_either(const Spellings& spellings) const;

  const std::string& text() const;
  bool is_found_in(std::string_view name) const;
  /// By sample, whether it is found in the name of one of its frames. If it has a semicolon it is sought in the folded
  /// stack instead, so that it can speak of callers. Either spelling will do.
  std::vector<bool> match_samples(const Profile& profile) const;

 private:
  std::shared_ptr<const re2::RE2> expression_;
  std::set<std::string, std::less<>> names_;  ///< In which it counts as found.
};

}  // namespace prof
