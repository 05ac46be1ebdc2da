#include "tests/support/stacks.h"

#include <regex.h>

#include <cmath>

#include "core/base/text.h"

namespace prof::test {
namespace {

constexpr int64_t kFewestSamples = 100;

/// From the last semicolon that is in no group and does not end the pattern.
std::string last_frame_of(const std::string& pattern) {
  size_t start = 0;
  int depth = 0;
  for (size_t index = 0; index + 1 < pattern.size(); ++index) {
    const char letter = pattern[index];
    if (letter == '\\') ++index;
    depth += letter == '(' || letter == '[' ? 1 : letter == ')' || letter == ']' ? -1 : 0;
    if (letter == ';' && depth == 0 && pattern.substr(index) != ";$") start = index;
  }
  return pattern.substr(start);
}

}  // namespace

Stacks::Stacks(const std::string& folded) {
  for (std::string_view rest = folded; !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    const size_t space = line.rfind(' ');
    const std::optional<int64_t> count = parse_integer<int64_t>(line.substr(space + 1));
    if (space == std::string_view::npos || !count) throw std::runtime_error("not folded: " + std::string(line));
    lines_.emplace_back(std::string(line.substr(0, space)) + ';', *count);
  }
}

int64_t Stacks::total() const {
  int64_t sum = 0;
  for (const auto& line : lines_) sum += line.second;
  return sum;
}

Stacks Stacks::select(const std::string& pattern, bool wanted) const {
  regex_t compiled;
  if (regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB) != 0)
    throw std::runtime_error("bad pattern " + pattern);
  Stacks selected;
  for (const auto& line : lines_) {
    if ((regexec(&compiled, line.first.c_str(), 0, nullptr, 0) == 0) == wanted) selected.lines_.push_back(line);
  }
  regfree(&compiled);
  return selected;
}

std::string Stacks::heaviest() const {
  auto sorted = lines_;
  std::ranges::sort(sorted, std::greater{}, [](const auto& line) { return line.second; });
  sorted.resize(std::min<size_t>(sorted.size(), 8));
  std::string text;
  for (const auto& [stack, count] : sorted) {
    text += "\n" + std::to_string(count) + " " +
            (stack.size() > 900 ? stack.substr(0, 450) + "..." + stack.substr(stack.size() - 450) : stack);
  }
  return text;
}

testing::AssertionResult Stacks::mostly(const std::string& pattern, double least) const {
  const Stacks wrong = walked().without(R"(;\[incomplete\];)").matching(last_frame_of(pattern)).without(pattern);
  if (wrong.total() > 0) return testing::AssertionFailure() << wrong.total() << " are wrong:" << wrong.heaviest();
  return often(pattern, least);
}

testing::AssertionResult Stacks::often(const std::string& pattern, double least) const {
  const int64_t all = walked().total();
  const int64_t found = count(pattern);
  if (all >= kFewestSamples && static_cast<double>(found) >= least * static_cast<double>(all))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << found << " of " << all << " match; the others:" << without(pattern).heaviest();
}

testing::AssertionResult Stacks::divide(const std::string& first, const std::string& second, double share) const {
  const auto one = static_cast<double>(count(first));
  const double both = one + static_cast<double>(count(second));
  if (both >= kFewestSamples && std::abs(one - share * both) <= 5 * std::sqrt(both * share * (1 - share))) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << one << " of " << both << " match the first:" << heaviest();
}

testing::AssertionResult Stacks::never(const std::string& pattern) const {
  if (total() >= kFewestSamples && count(pattern) == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << count(pattern) << " of " << total()
                                     << " match:" << matching(pattern).heaviest();
}

}  // namespace prof::test
