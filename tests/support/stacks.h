// Folded stacks as a test asks about them.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace prof::test {

/// Patterns are POSIX extended expressions, searched for in `process;outermost;...;leaf;`, where every frame has a
/// semicolon on both sides.
class Stacks {
 public:
  /// Throws if a line is malformed.
  explicit Stacks(const std::string& folded);

  int64_t total() const;
  int64_t count(const std::string& pattern) const { return matching(pattern).total(); }
  Stacks matching(const std::string& pattern) const { return select(pattern, true); }
  Stacks without(const std::string& pattern) const { return select(pattern, false); }
  /// Those that have a stack: neither [lost] nor [unsampled].
  Stacks walked() const { return without(R"(;\[(lost|unsampled)\];)"); }

  /// At least `least` of the walked samples match, and there are enough of them to tell. The rest may be incomplete or
  /// elsewhere, but not wrong: no whole stack that has the pattern's last frame may fail to match.
  testing::AssertionResult mostly(const std::string& pattern, double least = 0.95) const;
  /// Likewise, for a last frame that has other true callers too.
  testing::AssertionResult often(const std::string& pattern, double least) const;
  /// Of the samples that match either pattern, `share` match the first, to within five standard deviations.
  testing::AssertionResult divide(const std::string& first, const std::string& second, double share) const;
  /// No sample matches, and there are enough to tell.
  testing::AssertionResult never(const std::string& pattern) const;

  /// The heaviest lines, for a failure's message.
  std::string heaviest() const;

 private:
  Stacks() = default;
  Stacks select(const std::string& pattern, bool wanted) const;

  std::vector<std::pair<std::string, int64_t>> lines_;
};

}  // namespace prof::test
