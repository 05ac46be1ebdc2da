#include "core/profile/stack_table.h"

namespace prof {

uint32_t StackTable::other_child(uint32_t parent, uint32_t frame, bool is_seam) {
  uint32_t& first = nodes_[parent].first_child;
  uint32_t& node = first == kEmpty ? first : later_children_[uint64_t{parent} << 32 | frame << 1 | uint32_t{is_seam}];
  if (node != kEmpty) return node;
  const uint32_t added = node = static_cast<uint32_t>(nodes_.size());
  nodes_.push_back({parent, frame & INT32_MAX, is_seam});
  return added;
}

uint32_t StackTable::add(std::span<const uint32_t> leaf_first, size_t seam) {
  uint32_t stack = kEmpty;
  for (size_t depth = leaf_first.size(); depth-- > 0;)
    stack = child(stack, leaf_first[depth], seam != 0 && depth == seam);
  return stack;
}

size_t StackTable::seam_of(uint32_t stack) const {
  for (size_t depth = 0; stack != kEmpty; stack = nodes_[stack].parent, ++depth) {
    if (nodes_[stack].is_seam != 0) return depth;
  }
  return 0;
}

}  // namespace prof
