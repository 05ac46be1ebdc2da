// A thread with a descriptor table of its own. The limit on descriptors holds for each table, not for the process.
#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace prof {

/// Safe to use from any thread. A descriptor that is opened within run() means nothing outside it.
class DescriptorThread {
 public:
  /// The table starts with the standard streams and copies of `shared`. Throws Error.
  explicit DescriptorThread(const std::vector<int>& shared);
  DescriptorThread(const DescriptorThread&) = delete;
  DescriptorThread& operator=(const DescriptorThread&) = delete;
  ~DescriptorThread() { stop(); }

  /// Returns when `work` is done, and throws what it threw.
  void run(std::function<void()> work);

 private:
  void serve();
  void stop();

  std::mutex turn_;  ///< Held by one caller until its work is done.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::packaged_task<void()> task_;
  bool is_stopped_ = false;
  std::thread thread_{[this] { serve(); }};
};

}  // namespace prof
