#include "core/source/perf/counter_set.h"

#include <algorithm>
#include <span>

#include "core/base/descriptor_thread.h"

namespace prof {

void CounterSet::Table::run(std::function<void()> work) const { thread ? thread->run(std::move(work)) : work(); }

// The rest of the process's own table is for the target's files.
CounterSet::CounterSet() { tables_.emplace_back().capacity = descriptor_limit() / 4; }

CounterSet::~CounterSet() {
  for (Table& table : tables_) table.run([&] { table.counters.clear(); });
}

void CounterSet::add(const std::vector<int>& rings, size_t most,
                     const std::function<void(std::vector<Counter>&)>& open) {
  constexpr size_t kSpare = 4;  // The standard streams, and one for finding out why an event was refused.
  const std::lock_guard lock(mutex_);
  if (const Table& last = tables_.back(); !last.counters.empty() && last.counters.size() + most > last.capacity) {
    const size_t limit = descriptor_limit();
    tables_.push_back({std::make_unique<DescriptorThread>(rings), limit - std::min(limit, rings.size() + kSpare)});
  }
  Table& table = tables_.back();
  table.run([&] { open(table.counters); });
}

void CounterSet::for_each(const std::function<void(const Counter&)>& visit) const {
  const std::lock_guard lock(mutex_);
  for (const Table& table : tables_) table.run([&] { std::ranges::for_each(table.counters, std::cref(visit)); });
}

void CounterSet::for_each_new(const std::function<void(const Counter&)>& visit) {
  const std::lock_guard lock(mutex_);
  for (Table& table : tables_) {
    const auto fresh = std::span(table.counters).subspan(std::exchange(table.visited, table.counters.size()));
    if (!fresh.empty()) table.run([&] { std::ranges::for_each(fresh, std::cref(visit)); });
  }
}

void CounterSet::erase_if(const std::function<bool(const Counter&)>& is_spent) {
  const std::lock_guard lock(mutex_);
  for (Table& table : tables_)
    table.run([&] { table.visited -= std::min(table.visited, std::erase_if(table.counters, std::cref(is_spent))); });
  tables_.remove_if([&](const Table& table) { return table.thread && table.counters.empty(); });
}

}  // namespace prof
