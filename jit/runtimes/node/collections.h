// Tells when V8 may have made a full collection. Nothing else frees or moves code, bytecode, functions and scripts.
#pragma once

#include "jit/runtimes/node/objects.h"

namespace prof::node {

/// V8 counts its collections where no symbol leads. But it stamps each array of property descriptors that it marks with
/// the last two bits of that count, and flags each page for as long as it is marking. So a few such arrays are watched,
/// from each heap that is seen in use.
class Collections {
 public:
  /// `objects` must outlive it.
  explicit Collections(const Objects& objects) : objects_(objects) {}

  /// Once in each epoch of the memory, before any question.
  void look();
  /// Takes in the heap that a closure is in. False if this one is of no use for that.
  bool watch_heap_of(Tagged closure);

  /// Whether it has been seen that there was none between `time` and this epoch.
  bool is_none_since(Nanoseconds time) const { return !witnesses_.empty() && time >= watched_since_; }
  /// Whether there is a sign of one between about `time` and this epoch.
  bool is_any_since(Nanoseconds time) const { return time < calm_since_; }
  /// Whether they come so often that another must be expected at any moment.
  bool are_frequent() const { return looked_ < frequent_until_; }
  /// Whether, besides, there has been one since `time`. With another, an object may have moved away and back.
  bool may_be_two_since(Nanoseconds time) const { return are_frequent() && time < signs_.front(); }
  /// Whether a sign of one came between the two times, or may have.
  bool is_any_between(Nanoseconds from, Nanoseconds to) const {
    return from < signs_.back() ||
           std::ranges::any_of(signs_, [&](Nanoseconds sign) { return from < sign && sign <= to; });
  }

 private:
  struct State {
    uint64_t stamp = 0;  ///< Never 0 for a witness.
    std::array<uint64_t, 2> page_flags{};

    friend bool operator==(const State&, const State&) = default;
  };
  struct Witness {
    Tagged descriptors = 0;
    State state{};
    Nanoseconds stamped = 0;  ///< The last epoch in which it had a new stamp.
  };

  std::optional<State> state_of(Tagged descriptors) const;

  const Objects& objects_;
  std::vector<Witness> witnesses_;
  Tagged last_closure_ = 0;
  Nanoseconds looked_ = 0;
  std::array<Nanoseconds, 3> signs_{};  ///< The epochs of the latest changes, newest first.
  Nanoseconds frequent_until_ = 0;
  Nanoseconds calm_since_ = 0;
  Nanoseconds watched_since_ = 0;  ///< No earlier than calm_since_.
};

}  // namespace prof::node
