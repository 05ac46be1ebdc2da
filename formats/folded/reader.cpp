#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"
#include "formats/folded/folded.h"
#include "formats/text_lines.h"

namespace prof {
namespace {

constexpr size_t kMostInlined = 256;

/// Whole counts are read exactly, and others to a millionth.
struct Count {
  int64_t whole = 0;
  int64_t millionths = 0;
};

std::optional<Count> parse_count(std::string_view text) {
  if (const std::optional<int64_t> whole = parse_integer<int64_t>(text))
    return *whole < 0 ? std::nullopt : std::optional(Count{*whole});
  double number = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size() || std::isnan(number) || number < 0 || number >= 9e18)
    return std::nullopt;
  return Count{static_cast<int64_t>(number), std::llround((number - std::floor(number)) * 1e6)};
}

class Reader {
 public:
  Profile read(std::string_view text) && {
    profile_.threads.emplace_back();
    bool has_two_counts = true;
    for (TextLines lines(text); const std::optional<std::string_view> line = lines.next_of_any_kind();) {
      const size_t blank = line->find_last_of(" \t");
      const std::optional<Count> count =
          blank == std::string_view::npos ? std::nullopt : parse_count(line->substr(blank + 1));
      if (line->empty() || line->starts_with('#')) {
        if (count && line->find(';') < blank && !starts_with_any(*line, {"# ", "#\t", "##"}))
          hashed_.emplace_back(line->substr(0, blank), *count);
        continue;
      }
      if (!count && profile_.samples.empty()) {
        throw Error("it is not a pprof profile, a heap file or the text of `perf script`, and as folded stacks its " +
                        lines.place() + " does not end in a count",
                    "give a profile, or start that line with `# `");
      }
      if (!count)
        throw Error(lines.place() + " does not end in a count", "write it as `outer;inner 12`, or start it with `# `");
      add_sample(line->substr(0, blank), *count);
      const std::string_view stack = trimmed(line->substr(0, blank));
      has_two_counts &= stack.find(' ') != std::string_view::npos && parse_count(stack.substr(stack.rfind(' ') + 1));
    }
    if (has_two_counts && !profile_.samples.empty()) {
      profile_.facts.warnings.emplace_back(
          "every line has two counts, and the first is read as part of a name; to compare, give `prof diff` the two "
          "profiles");
    }
    add_hashed();
    const bool has_fractions = std::ranges::any_of(fractions_, [](int64_t millionths) { return millionths != 0; });
    if (weight_ * (has_fractions ? 1e6 : 1) > 9e18) throw Error("its counts overflow", "divide them by a constant");
    profile_.value_types = {{"samples", std::string(has_fractions ? ValueType::kMillionths : "count")}};
    for (size_t index = 0; has_fractions && index < fractions_.size(); ++index) {
      int64_t& value = profile_.samples[index].values.front();
      value = value * 1'000'000 + fractions_[index];
    }
    return std::move(profile_);
  }

 private:
  struct Known {
    uint32_t location = 0;
    bool is_inlined = false;
    WalkEnd end = WalkEnd::kWhole;
  };

  /// A growing table would otherwise read all of its long keys again.
  struct Stack {
    std::string_view text;
    size_t hash = absl::Hash<std::string_view>{}(text);

    bool operator==(const Stack& other) const { return text == other.text; }
    template <class State>
    friend State AbslHashValue(State state, const Stack& stack) {
      return State::combine(std::move(state), stack.hash);
    }
  };

  uint32_t binary_of(std::string_view path) {
    const auto [known, is_new] = binaries_.try_emplace(path);
    if (is_new) known->second = append(profile_.binaries, Binary{.path = printable(path)});
    return known->second;
  }

  Known describe(std::string_view name) {
    const char mark = name.size() > 4 && name.ends_with(']') && name.substr(name.size() - 4, 2) == "_["
                          ? name[name.size() - 2]
                          : '\0';
    const bool is_marked = mark == 'k' || mark == 'j' || mark == 'i';
    if (is_marked) name.remove_suffix(4);
    profile_.was_annotated |= mark == 'j' || mark == 'i';
    const size_t plus = name.rfind("+0x");
    const bool is_offset =
        plus != std::string_view::npos && plus > 0 && parse_integer<uint64_t>(name.substr(plus + 3), 16);
    const bool is_address = name.starts_with("0x") && parse_integer<uint64_t>(name.substr(2), 16);
    const bool is_label =
        is_address || name == "??" ||
        (name.starts_with('[') && name.ends_with(']') && name != "[plt]" && !name.starts_with("[Symbol."));
    const std::string_view path = mark == 'k'   ? kKernelPath
                                  : mark == 'j' ? kJitPath
                                  : is_offset   ? name.substr(0, plus)
                                                : "";
    const uint32_t function =
        append(profile_.functions, Function{printable(name), is_offset || is_label ? "" : printable(name)});
    Known known{append(profile_.locations, Location{path.empty() ? kNoIndex : binary_of(path), 0, {{function}}}),
                mark == 'i'};
    if (name == kIncompleteLabel) known.end = WalkEnd::kUnstated;
    if (name == kLostLabel) known.end = WalkEnd::kLost;
    if (name == kUnsampledLabel) known.end = WalkEnd::kUnsampled;
    return known;
  }

  uint32_t inlined_into(uint32_t outer, uint32_t inner) {
    const auto [known, is_new] = inlinings_.try_emplace({outer, inner});
    if (!is_new) return known->second;
    Location location = profile_.locations[outer];
    location.lines.insert(location.lines.begin(), profile_.locations[inner].lines.front());
    inlined_lines_ += location.lines.size();
    return known->second = append(profile_.locations, std::move(location));
  }

  /// A stack that starts with # has been commented out if others start with what follows the #. If not, that is a name.
  void add_hashed() {
    if (hashed_.empty()) return;
    absl::flat_hash_set<std::string_view> roots;
    for (const auto& [stack, sample] : samples_) roots.insert(stack.text.substr(0, stack.text.find(';')));
    for (const auto& [stack, count] : hashed_) {
      const std::string_view root = stack.substr(0, stack.find(';'));
      const bool is_comment = roots.contains(root.substr(1));
      if (!is_comment) add_sample(stack, count);
      if (roots.empty() || &stack != &hashed_.front().first) continue;
      profile_.facts.warnings.push_back(
          fmt::format("lines that start with '{:.50};' were read as {}", printable(root),
                      is_comment ? "comments" : "stacks; to leave one out, put a space after the #"));
    }
  }

  void add_sample(std::string_view stack, Count count) {
    weight_ += static_cast<double>(count.whole) + 1;
    if (weight_ > 9e18) throw Error("its counts overflow", "divide them by a constant");
    const auto [known, is_first] = samples_.try_emplace({stack}, profile_.samples.size());
    if (!is_first) {
      profile_.samples[known->second].values.front() += count.whole;
      fractions_[known->second] += count.millionths;
      return;
    }
    Sample sample{.values = {count.whole}};
    for (stack_.clear(); !stack.empty();) {
      const std::string_view name = trimmed(take_until(stack, ';'));
      if (name.empty()) continue;
      const auto [entry, is_new] = frames_.try_emplace(name);
      if (is_new) entry->second = describe(name);
      const Known& frame = entry->second;
      if (frame.end != WalkEnd::kWhole) sample.end = frame.end;
      const bool joins = frame.is_inlined && !stack_.empty() &&
                         profile_.locations[stack_.back()].lines.size() < kMostInlined && inlined_lines_ < (1 << 26);
      joins ? stack_.back() = inlined_into(stack_.back(), frame.location) : stack_.emplace_back(frame.location);
    }
    for (const uint32_t location : stack_) sample.stack = profile_.stacks.child(sample.stack, location);
    fractions_.push_back(count.millionths);
    profile_.samples.push_back(std::move(sample));
  }

  Profile profile_;
  absl::flat_hash_map<std::string_view, Known> frames_;
  absl::flat_hash_map<std::string_view, uint32_t> binaries_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> inlinings_;
  absl::flat_hash_map<Stack, size_t> samples_;
  std::vector<std::pair<std::string_view, Count>> hashed_;
  size_t inlined_lines_ = 0;
  std::vector<uint32_t> stack_;
  std::vector<int64_t> fractions_;
  double weight_ = 0;
};

}  // namespace

Profile read_folded(std::string_view text) { return Reader().read(text); }

}  // namespace prof
