// The open events of a recording: one for each thread and CPU, which may be more than a process can have descriptors.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "core/base/descriptor.h"

namespace prof {

class DescriptorThread;
enum class Role : uint8_t;

struct Counter {
  Descriptor event;
  int32_t pid = 0;
  int ring = -1;  ///< The descriptor of the ring that it writes to.
  Role role{};
};

/// Any thread may use it. A counter's descriptors are good only within the callbacks.
class CounterSet {
 public:
  CounterSet();
  CounterSet(const CounterSet&) = delete;
  CounterSet& operator=(const CounterSet&) = delete;
  ~CounterSet();

  /// `open` appends up to `most` counters, which write to `rings`.
  void add(const std::vector<int>& rings, size_t most, const std::function<void(std::vector<Counter>&)>& open);
  void for_each(const std::function<void(const Counter&)>& visit) const;
  /// Those that have been added since the last call.
  void for_each_new(const std::function<void(const Counter&)>& visit);
  void erase_if(const std::function<bool(const Counter&)>& is_spent);

 private:
  struct Table {
    std::unique_ptr<DescriptorThread> thread;  ///< Null for those in the process's own table.
    size_t capacity = 0;
    std::vector<Counter> counters;
    size_t visited = 0;  ///< By for_each_new().

    void run(std::function<void()> work) const;
  };

  mutable std::mutex mutex_;
  std::list<Table> tables_;
};

}  // namespace prof
