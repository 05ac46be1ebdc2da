#include "core/profile/profile.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/profile/circumstances.h"

namespace prof {

std::string ValueType::plain_text(int64_t amount) const {
  if (unit != kMillionths) return std::to_string(amount);
  std::string text =
      fmt::format("{}{}.{:06}", amount < 0 ? "-" : "", std::abs(amount / 1'000'000), std::abs(amount % 1'000'000));
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

const Circumstances& circumstances_of(const RunFacts& facts) {
  static const Circumstances unknown;
  return facts.circumstances ? *facts.circumstances : unknown;
}

size_t Profile::value_index(std::string_view name) const {
  if (name.empty() && std::ranges::count(value_types, default_value, &ValueType::name) > 0) name = default_value;
  if (name.empty()) {
    // pprof's default is the last value; for CPU time, whole sample counts read better than nanoseconds.
    return value_types.front().name == "samples" && value_types.back().name == "cpu" ? 0 : value_types.size() - 1;
  }
  const auto found = std::ranges::find(value_types, name, &ValueType::name);
  if (found != value_types.end()) return static_cast<size_t>(found - value_types.begin());
  std::string known;
  for (const ValueType& type : value_types) known += (known.empty() ? "" : ", ") + type.name;
  throw Error("this profile has no value '" + std::string(name) + "'", "give --value one of: " + known);
}

bool Profile::is_remark(const Location& location) const {
  if (location.binary != kNoIndex) return false;
  const std::string& name = functions[location.lines.back().function].name;
  return name == kIncompleteLabel || name == kLostLabel || name == kUnsampledLabel || name == kHiddenLabel ||
         name == kOtherLabel || name == kStitchedLabel || name == kWaitingLabel;
}

}  // namespace prof
