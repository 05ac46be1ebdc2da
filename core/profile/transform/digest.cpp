#include "core/profile/transform/digest.h"

#include <algorithm>

#include "core/profile/view/libraries.h"

namespace prof {
namespace {

Profile leaves_of(const Profile& profile) {
  Profile leaves{.value_types = profile.value_types, .default_value = profile.default_value};
  leaves.binaries = profile.binaries;
  leaves.threads.emplace_back();
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> locations;
  const auto call = [&](uint32_t parent, FunctionAt callee) {
    const auto [known, is_new] = locations.try_emplace({callee.function, callee.binary});
    if (is_new) {
      const uint32_t function = append(leaves.functions, profile.functions[callee.function]);
      known->second = append(leaves.locations, Location{callee.binary, 0, {{function}}});
    }
    return leaves.stacks.child(parent, known->second);
  };
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, bool> is_library;
  absl::flat_hash_map<uint32_t, uint32_t> rows;
  for (const Sample& sample : profile.samples) {
    uint32_t stack = StackTable::kEmpty;
    if (sample.stack != StackTable::kEmpty) {
      const Location& location = profile.locations[profile.stacks[sample.stack].frame];
      const FunctionAt leaf{location.lines.front().function, location.binary};
      const auto [known, is_new] = is_library.try_emplace({leaf.function, leaf.binary});
      if (is_new) known->second = is_library_code(profile.functions[leaf.function], profile.path_of(location));
      const std::optional<FunctionAt> caller = known->second ? first_users_function(profile, sample) : std::nullopt;
      stack = call(caller ? call(stack, *caller) : stack, leaf);
    }
    const auto [row, is_new] = rows.try_emplace(stack);
    if (is_new) row->second = append(leaves.samples, Sample{stack, std::vector<int64_t>(sample.values.size())});
    std::vector<int64_t>& sums = leaves.samples[row->second].values;
    std::ranges::transform(sums, sample.values, sums.begin(), std::plus{});
  }
  return leaves;
}

/// Keeps the largest first.
template <class Gap, class KeyOf>
void add_gaps(std::vector<Gap>& sum, const std::vector<Gap>& more, int64_t Gap::*amount, KeyOf key_of) {
  for (const Gap& gap : more) {
    const auto known = std::ranges::find(sum, key_of(gap), key_of);
    if (known == sum.end()) {
      sum.push_back(gap);
    } else {
      (*known).*amount += gap.*amount;
    }
  }
  std::ranges::stable_sort(sum, std::greater{}, amount);
}

void add_quality(Quality& sum, const Quality& more) {
  for (const auto count : {&Quality::walked, &Quality::whole, &Quality::stitched_live, &Quality::stitched_history,
                           &Quality::lost, &Quality::unsampled, &Quality::frames, &Quality::named_frames,
                           &Quality::named_jit_frames, &Quality::unnamed_jit_frames})
    sum.*count += more.*count;
  add_gaps(sum.walk_gaps, more.walk_gaps, &Quality::WalkGap::samples,
           [](const Quality::WalkGap& gap) { return std::tie(gap.cause, gap.module); });
  add_gaps(sum.name_gaps, more.name_gaps, &Quality::NameGap::frames,
           [](const Quality::NameGap& gap) { return std::tie(gap.module); });
}

}  // namespace

void DigestSum::add(const Profile& part, const Profile& ranked) {
  leaves_.add(leaves_of(ranked), {});
  add_quality(quality_, quality_of(part));
  if (!keeps_costs_) return;
  for (const FunctionCost& cost : function_costs(part, part.value_index({}), true)) {
    auto& [self, total] = costs_[{cost.name, cost.module}];
    self += cost.self;
    total += cost.total;
  }
}

Digest DigestSum::result(const Profile& last) && {
  Digest digest{std::move(leaves_).result(), std::move(quality_)};
  digest.leaves.facts = last.facts;
  digest.leaves.period_type = last.period_type;
  digest.leaves.period = last.period;
  digest.leaves.duration = last.duration;
  for (const auto& [key, amounts] : costs_)
    digest.costs.push_back({key.first, key.second, amounts.first, amounts.second});
  std::ranges::stable_sort(digest.costs, std::greater{},
                           [](const FunctionCost& cost) { return std::pair(cost.self, cost.total); });
  return digest;
}

}  // namespace prof
