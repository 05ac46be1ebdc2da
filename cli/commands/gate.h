// The limits of `prof check --baseline`.
#pragma once

#include "core/profile/transform/comparison.h"
#include "core/profile/transform/pattern.h"

namespace prof {

struct IncreaseLimit {
  /// Throws UsageError.
  static IncreaseLimit parse(const std::string& text);

  std::optional<Pattern> stacks;  ///< Empty for the total.
  double percent = 0;
};

struct GateFinding {
  enum class Outcome : uint8_t { kHolds, kUnsure, kFails };

  Outcome outcome = Outcome::kHolds;
  std::string text;
  bool is_vacuous = false;  ///< Its pattern matches nothing on either side.
};

/// For each comparison, one for each limit. It fails only on an increase that is over the limit and is not noise, and
/// holds only if the whole margin is within the limit.
std::vector<GateFinding> hold_to(std::span<const IncreaseLimit> limits, std::span<const Comparison> comparisons);

}  // namespace prof
