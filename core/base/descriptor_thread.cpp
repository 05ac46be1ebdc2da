#include "core/base/descriptor_thread.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/descriptor.h"
#include "core/base/error.h"

namespace prof {

DescriptorThread::DescriptorThread(const std::vector<int>& shared) {
  try {
    run([&] {
      // Containers tend to refuse the first call, and kernels before 5.9 lack the second.
      constexpr long kCloseRange = 436;  // Its number on every CPU, and its flag, which older headers lack.
      constexpr unsigned kUnshare = 2;
      if (unshare(CLONE_FILES) != 0 && syscall(kCloseRange, ~0U, ~0U, kUnshare) != 0)
        throw Error("too many open files", "raise the limit with `ulimit -Hn`");
      for (int fd = static_cast<int>(descriptor_limit()) - 1; fd > STDERR_FILENO; --fd) {
        if (std::ranges::find(shared, fd) == shared.end()) close(fd);
      }
    });
  } catch (...) {
    stop();
    throw;
  }
}

void DescriptorThread::serve() {
  pthread_setname_np(pthread_self(), "prof-fd-table");
  for (std::unique_lock lock(mutex_);;) {
    changed_.wait(lock, [&] { return is_stopped_ || task_.valid(); });
    if (is_stopped_) return;
    std::exchange(task_, {})();
  }
}

void DescriptorThread::run(std::function<void()> work) {
  const std::lock_guard turn(turn_);
  std::unique_lock lock(mutex_);
  task_ = std::packaged_task<void()>(std::move(work));
  std::future<void> outcome = task_.get_future();
  lock.unlock();
  changed_.notify_one();
  outcome.get();
}

void DescriptorThread::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

}  // namespace prof
