// Problems that do not stop the work, held until they can be shown without breaking into the target's output.
#pragma once

#include <algorithm>
#include <mutex>
#include <string>
#include <vector>

namespace prof {

/// Safe to use from any thread. Each text is kept once.
class Warnings {
 public:
  void add(std::string text) {
    const std::lock_guard lock(mutex_);
    if (texts_.size() == kLimit) text = "further warnings are left out";
    if (texts_.size() <= kLimit && std::ranges::find(texts_, text) == texts_.end()) texts_.push_back(std::move(text));
  }

  /// Those added since the last call.
  std::vector<std::string> take_new() {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> fresh(texts_.begin() + static_cast<ptrdiff_t>(taken_), texts_.end());
    taken_ = texts_.size();
    return fresh;
  }

  std::vector<std::string> all() const {
    const std::lock_guard lock(mutex_);
    return texts_;
  }

 private:
  static constexpr size_t kLimit = 20;

  mutable std::mutex mutex_;
  std::vector<std::string> texts_;
  size_t taken_ = 0;
};

}  // namespace prof
