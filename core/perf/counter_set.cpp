#include "core/perf/counter_set.h"

#include <algorithm>

#include "core/base/annex.h"

namespace prof {

void CounterSet::Shelf::run(std::function<void()> work) const { annex ? annex->run(std::move(work)) : work(); }

// The rest of the process's own table is for the target's files.
CounterSet::CounterSet() { shelves_.emplace_back().capacity = descriptor_limit() / 4; }

CounterSet::~CounterSet() {
  for (Shelf& shelf : shelves_) shelf.run([&] { shelf.counters.clear(); });
}

void CounterSet::add(const std::vector<int>& rings, size_t most,
                     const std::function<void(std::vector<Counter>&)>& open) {
  constexpr size_t kSpare = 4;  // The standard streams, and one for finding out why an event was refused.
  if (const Shelf& last = shelves_.back(); !last.counters.empty() && last.counters.size() + most > last.capacity) {
    const size_t limit = descriptor_limit();
    shelves_.push_back({std::make_unique<Annex>(rings), limit - std::min(limit, rings.size() + kSpare)});
  }
  Shelf& shelf = shelves_.back();
  shelf.run([&] { open(shelf.counters); });
}

void CounterSet::for_each(const std::function<void(const Counter&)>& visit) const {
  for (const Shelf& shelf : shelves_) shelf.run([&] { std::ranges::for_each(shelf.counters, std::cref(visit)); });
}

}  // namespace prof
