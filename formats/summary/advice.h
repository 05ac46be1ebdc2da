// Each kind of gap in a profile, in words: why it is there and what closes it. A cause is given only on evidence, and a
// fix only if this user can apply it and has not.
#pragma once

#include "core/profile/origin.h"
#include "core/profile/view/statistics.h"

namespace prof {

struct Advice {
  std::string reason;
  std::string fix;  ///< Empty if none is known.

  std::string text() const { return fix.empty() ? reason : reason + "; " + fix; }
};

/// How to get the symbols or the lines of a file. `own_fix` is for its builder.
std::string debug_file_fix(Origin origin, std::string_view own_fix);

Advice advice_for(const Quality::WalkGap& gap, const Profile& profile, const Quality& quality);
Advice advice_for(const Quality::NameGap& gap, const Profile& profile);
/// For a function at `location` that has no line numbers.
Advice advice_for_lines(const Location& location, const Profile& profile);
Advice advice_for_lost(const RunFacts& facts);
Advice advice_for_unsampled(int64_t samples, const RunFacts& facts);

}  // namespace prof
