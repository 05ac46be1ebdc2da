#include "core/profile/view/call_tree.h"

#include <algorithm>
#include <numeric>

namespace prof {

CallTree::CallTree(const Profile& profile, const FrameTable& table,
                   const std::function<bool(std::vector<uint32_t>&)>& reshape) {
  StackTable tree;
  std::vector<uint32_t> stack;
  for (const Sample& sample : profile.samples) {
    table.list(sample, stack);
    uint32_t& node = leaves_.emplace_back(reshape && !reshape(stack) ? kNoIndex : kRoot);
    for (size_t depth = 0; node != kNoIndex && depth < stack.size(); ++depth) node = tree.child(node, stack[depth]);
  }
  nodes_.reserve(tree.size());
  for (uint32_t node = 1; node < tree.size(); ++node)
    nodes_.push_back({tree[node].parent, tree[node].frame, nodes_[tree[node].parent].depth + 1});
}

std::vector<uint32_t> CallTree::preorder(const std::function<bool(uint32_t)>& is_kept,
                                         const std::function<bool(uint32_t, uint32_t)>& comes_before) const {
  // The children of node i are children[starts[i], starts[i + 1]).
  std::vector<uint32_t> starts(nodes_.size() + 2);
  for (size_t node = 1; node < nodes_.size(); ++node) ++starts[nodes_[node].parent + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<uint32_t> children(nodes_.size());
  for (uint32_t node = 1; node < nodes_.size(); ++node) children[starts[nodes_[node].parent + 1]++] = node;

  std::vector<uint32_t> order;
  for (std::vector<uint32_t> pending{kRoot}; !pending.empty();) {
    const uint32_t node = order.emplace_back(pending.back());
    pending.pop_back();
    const auto before = static_cast<ptrdiff_t>(pending.size());
    std::copy_if(children.begin() + starts[node], children.begin() + starts[node + 1], std::back_inserter(pending),
                 std::ref(is_kept));
    std::sort(pending.begin() + before, pending.end(), [&](uint32_t a, uint32_t b) { return comes_before(b, a); });
  }
  return order;
}

}  // namespace prof
