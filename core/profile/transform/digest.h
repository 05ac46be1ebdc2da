// All that a summary needs of a profile that comes in parts, in memory that follows its functions and not its stacks.
#pragma once

#include "core/profile/transform/merge.h"
#include "core/profile/view/statistics.h"

namespace prof {

struct Digest {
  /// Each stack is cut down to its innermost function, under the user's first. It has the facts of the last part.
  Profile leaves;
  Quality quality;
  std::vector<FunctionCost> costs;  ///< As function_costs() gives them for the default value, if they were asked for.
};

class DigestSum {
 public:
  explicit DigestSum(bool keeps_costs) : keeps_costs_(keeps_costs) {}

  /// `ranked` has the part's samples as the summary ranks them.
  void add(const Profile& part, const Profile& ranked);
  /// `last` is the last part that was added.
  Digest result(const Profile& last) &&;

 private:
  bool keeps_costs_;
  ProfileSum leaves_;
  Quality quality_;
  std::map<std::pair<std::string, std::string>, std::pair<int64_t, int64_t>> costs_;
};

}  // namespace prof
