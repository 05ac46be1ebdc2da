// Stacks merged by their common start.
#pragma once

#include <functional>

#include "core/profile/view/frame_table.h"

namespace prof {

class CallTree {
 public:
  static constexpr uint32_t kRoot = 0;

  struct Node {
    uint32_t parent = kRoot;  ///< Always a lower index.
    uint32_t frame = kNoIndex;
    uint32_t depth = 0;
  };

  /// `reshape` may change each stack before it is added, or return false to leave the sample out.
  CallTree(const Profile& profile, const FrameTable& table,
           const std::function<bool(std::vector<uint32_t>&)>& reshape = {});

  const std::vector<Node>& nodes() const { return nodes_; }
  /// kNoIndex if it was left out.
  uint32_t node_of(size_t sample) const { return leaves_[sample]; }

  /// By node, the sum of `weight_of` over the indexes of the samples that end there.
  template <class WeightOf>
  auto selves(WeightOf weight_of) const {
    std::vector<decltype(weight_of(size_t{0}))> sums(nodes_.size());
    for (size_t sample = 0; sample < leaves_.size(); ++sample) {
      if (leaves_[sample] != kNoIndex) sums[leaves_[sample]] += weight_of(sample);
    }
    return sums;
  }

  /// The same over the samples that pass through it.
  template <class WeightOf>
  auto totals(WeightOf weight_of) const {
    auto sums = selves(weight_of);
    for (size_t node = nodes_.size() - 1; node != kRoot; --node) sums[nodes_[node].parent] += sums[node];
    return sums;
  }

  /// Each node before its descendants, and siblings in the order of `comes_before`. A node that is not kept takes its
  /// descendants with it.
  std::vector<uint32_t> preorder(const std::function<bool(uint32_t)>& is_kept,
                                 const std::function<bool(uint32_t, uint32_t)>& comes_before) const;

 private:
  std::vector<Node> nodes_{Node{}};
  std::vector<uint32_t> leaves_;
};

}  // namespace prof
