// A map of things that can be worked out again, which may not grow without end.
#pragma once

#include <absl/container/flat_hash_map.h>

namespace prof {

/// Once its entries cost more than the limit, the next new one drops them all, so a hit needs no bookkeeping.
/// A reference or pointer to a value lasts until the next new entry.
template <class Key, class Value>
class BoundedCache {
 public:
  explicit BoundedCache(size_t limit) : limit_(limit) {}

  /// `make` gives the value if there is none. It may not use this cache.
  template <class Make>
  Value& get(const Key& key, Make make, size_t cost = 1) {
    if (const auto known = entries_.find(key); known != entries_.end()) return known->second;
    if (cost_ > limit_) clear();
    cost_ += cost;
    return entries_.try_emplace(key, make()).first->second;
  }
  Value& operator[](const Key& key) {
    return get(key, [] { return Value{}; });
  }
  /// Null if there is none.
  const Value* find(const Key& key) const {
    const auto known = entries_.find(key);
    return known == entries_.end() ? nullptr : &known->second;
  }

  size_t size() const { return entries_.size(); }
  void clear() { *this = BoundedCache(limit_); }

 private:
  absl::flat_hash_map<Key, Value> entries_;
  size_t limit_;
  size_t cost_ = 0;
};

}  // namespace prof
