// Each kind of gap in a profile, in words: why it is there and what closes it.
#pragma once

#include "core/profile/statistics.h"

namespace prof {

struct Advice {
  std::string reason;
  std::string fix;
};

Advice advice_for(const Quality::WalkGap& gap, const RunFacts& facts);
Advice advice_for(const Quality::NameGap& gap);
Advice advice_for_lost(const RunFacts& facts);
Advice advice_for_unsampled(const RunFacts& facts);

}  // namespace prof
