// Stacks as a prefix tree, and the one way in which they are rewritten.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <vector>

namespace prof {

/// A stack is the index of the node of its leaf. A frame is an index into a table of its owner's.
class StackTable {
 public:
  static constexpr uint32_t kEmpty = 0;

  struct Node {
    uint32_t parent = kEmpty;  ///< Always a lower index.
    uint32_t frame : 31 = 0;
    /// This frame and its callers were stitched on, and its callee is the last that came from the sample itself.
    uint32_t is_seam : 1 = 0;
    uint32_t first_child = kEmpty;
  };

  /// The frames of one stack, from its leaf.
  struct Frames {
    const Node* nodes;
    uint32_t stack;

    Frames begin() const { return *this; }
    static std::default_sentinel_t end() { return {}; }
    bool operator==(std::default_sentinel_t /*end*/) const { return stack == kEmpty; }
    uint32_t operator*() const { return nodes[stack].frame; }
    void operator++() { stack = nodes[stack].parent; }
  };

  /// The stack in which `parent` has called `frame`.
  uint32_t child(uint32_t parent, uint32_t frame, bool is_seam = false) {
    const Node& first = nodes_[nodes_[parent].first_child];
    const bool is_first = &first != nodes_.data() && first.frame == frame && first.is_seam == is_seam;
    return is_first ? nodes_[parent].first_child : other_child(parent, frame, is_seam);
  }
  /// `stack` with its leaf marked as a seam.
  uint32_t as_seam(uint32_t stack) {
    return stack == kEmpty ? stack : child(nodes_[stack].parent, nodes_[stack].frame, true);
  }
  /// Unless `seam` is 0, only that many of the frames came from the sample itself.
  uint32_t add(std::span<const uint32_t> leaf_first, size_t seam = 0);

  const Node& operator[](uint32_t stack) const { return nodes_[stack]; }
  size_t size() const { return nodes_.size(); }
  Frames frames(uint32_t stack) const { return {nodes_.data(), stack}; }
  /// As it was given to add().
  size_t seam_of(uint32_t stack) const;

  /// For each stack, `step(value of its parent, its leaf)`; for the empty one, `start`.
  template <class T, class Step>
  std::vector<T> fold(T start, Step step) const {
    std::vector<T> values(size(), start);
    for (size_t stack = 1; stack < size(); ++stack)
      values[stack] = step(values[nodes_[stack].parent], nodes_[stack].frame);
    return values;
  }

 private:
  uint32_t other_child(uint32_t parent, uint32_t frame, bool is_seam);

  std::vector<Node> nodes_{Node{}};
  /// Most nodes only ever have one child, so this stays far smaller than the tree.
  absl::flat_hash_map<uint64_t, uint32_t> later_children_;
};

/// Carries stacks from one table into another. Stacks that share callers share the work, so its cost follows the
/// distinct frames and not the samples. A seam whose frame is left out passes to the caller.
class StackRewriter {
 public:
  StackRewriter(const StackTable& from, StackTable& to) : from_(from), to_(to), known_(from.size()) {}

  /// Returns what `stack` becomes under `root`. `step(parent, node)` returns what a node of the old table becomes,
  /// given what its parent has become: that again, to leave it out. It must always give the same answer.
  template <class Step>
  uint32_t rewrite(uint32_t stack, Step step, uint32_t root = StackTable::kEmpty) {
    path_.clear();
    for (; stack != StackTable::kEmpty && known_[stack].root != root; stack = from_[stack].parent)
      path_.push_back(stack);
    uint32_t result = stack == StackTable::kEmpty ? root : known_[stack].result;
    for (; !path_.empty(); path_.pop_back()) {
      const uint32_t node = path_.back();
      result = step(result, node);
      if (from_[node].is_seam != 0) result = to_.as_seam(result);
      known_[node] = {root, result};
    }
    return result;
  }

 private:
  struct Known {
    uint32_t root = UINT32_MAX;
    uint32_t result = 0;
  };

  const StackTable& from_;
  StackTable& to_;
  std::vector<Known> known_;
  std::vector<uint32_t> path_;
};

}  // namespace prof
