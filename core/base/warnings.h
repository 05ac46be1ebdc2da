// Problems that do not stop the work, held until they can be shown without breaking into the target's output.
#pragma once

#include <algorithm>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace prof {

/// Safe to use from any thread. Each text is kept once, and there is a limit to them in each period of a recording.
class Warnings {
 public:
  void add(std::string text) {
    const std::lock_guard lock(mutex_);
    if (texts_.size() == kLimit) text = "further warnings are left out";
    if (texts_.size() > kLimit || std::ranges::count(texts_, text) > 0) return;
    if (std::ranges::count(earlier_, text) == 0) new_.push_back(text);
    texts_.push_back(std::move(text));
  }

  /// Those added since the last call, unless the period before had them too.
  std::vector<std::string> take_new() {
    const std::lock_guard lock(mutex_);
    return std::exchange(new_, {});
  }

  /// Those of this period.
  std::vector<std::string> all() const {
    const std::lock_guard lock(mutex_);
    return texts_;
  }

  /// Those so far are true of every period.
  void keep_for_good() {
    const std::lock_guard lock(mutex_);
    lasting_ = std::min(texts_.size(), kLimit / 2);
  }

  /// Returns all(), and starts the next period.
  std::vector<std::string> end_period() {
    const std::lock_guard lock(mutex_);
    earlier_ = texts_;
    texts_.resize(lasting_);
    return earlier_;
  }

 private:
  static constexpr size_t kLimit = 20;

  mutable std::mutex mutex_;
  std::vector<std::string> texts_;
  std::vector<std::string> earlier_;
  std::vector<std::string> new_;
  size_t lasting_ = 0;
};

}  // namespace prof
