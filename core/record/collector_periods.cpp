// The part of a Collector that ends one period of a long recording, and lets go of what the next cannot need.
#include <absl/container/flat_hash_set.h>

#include "core/record/collector.h"

namespace prof {

// A wait may be counted at the stack of a sample in an earlier period.
void Collector::carry_threads_over(const Recording& ended, Nanoseconds time) {
  remark_threads_.clear();
  for (auto& [pid, process] : processes_.all()) {
    for (auto& [tid, thread] : process.threads) thread.label.reset();
  }
  wait_stacks_.renumber([&](uint32_t old) {
    Recording::Key key = recording_.adopt(ended, old);
    const Thread& thread = ended.threads()[key.thread];
    key.thread = label_of_process(thread.pid, thread.process_name);
    const uint32_t tally = recording_.add(key, 0, 0);
    if (!ended.times_of(old).empty() && recording_.times_of(tally).empty()) recording_.add_time(tally, time);
    return tally;
  });
}

std::vector<std::unique_ptr<Module>> Collector::release_modules(const Recording& ended) {
  absl::flat_hash_set<uint32_t> used;
  std::vector<int32_t> running;
  for (const RawFrame& frame : ended.frames()) {
    if (frame.kind == RawFrame::Kind::kFile) used.insert(frame.owner);
  }
  for (const auto& [pid, process] : processes_.all()) {
    running.push_back(pid);
    for (const Mapping& mapping : process.space.mappings()) {
      if (mapping.module != nullptr) used.insert(mapping.module->id);
    }
  }
  // One that has been opened since the period's start may be in an event that is still queued.
  auto released = modules_.release(
      period_start_, [&](uint32_t id) { return used.contains(id); }, running);
  for (const auto& module : released) unwinder_.forget_module(module->id);
  return released;
}

Collector::Period Collector::end_period(Nanoseconds collected_until) {
  constexpr Nanoseconds kMostDelay = 100 * kMillisecond;  // From a record's time until it can be read.
  retry_deferred();
  // The kernel may have lost the record, or the process may have left the cgroup first.
  for (const int32_t pid : processes_.vanished()) handle(ExitEvent{pid, ExitEvent::kAllThreads}, collected_until);
  Period period{std::exchange(recording_, {}), period_start_};
  review_ = {};
  carry_threads_over(period.recording, collected_until);
  period.released = release_modules(period.recording);
  unwinder_.trim();
  period_start_ = collected_until - kMostDelay;
  return period;
}

}  // namespace prof
