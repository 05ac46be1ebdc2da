#include "core/profile/sample_log.h"

#include <algorithm>
#include <utility>

namespace prof {
namespace {

constexpr uint32_t kLargestCount = (1 << 29) - 1;
constexpr size_t kStates = static_cast<size_t>(ThreadState::kUnknown) + 1;

}  // namespace

void SampleLog::add(Nanoseconds time, uint32_t row, int64_t count, int64_t weight, ThreadState state) {
  if (entries_.size() >= most_entries_) coarsen();
  Entry entry{time, weight, row};
  entry.count = static_cast<uint32_t>(std::clamp<int64_t>(count, 0, kLargestCount)) & kLargestCount;
  entry.state = state;
  place(entry);
}

void SampleLog::place(const Entry& entry) {
  if (bucket_ == 0) return entries_.push_back(entry);
  const size_t key = entry.row * kStates + static_cast<size_t>(entry.state);
  if (key >= latest_.size()) latest_.resize(key + 1, UINT32_MAX);
  Entry* latest = latest_[key] < entries_.size() ? &entries_[latest_[key]] : nullptr;
  if (latest == nullptr || latest->time / bucket_ != entry.time / bucket_) {
    latest_[key] = static_cast<uint32_t>(entries_.size());
    return entries_.push_back(entry);
  }
  latest->time = std::max(latest->time, entry.time);
  latest->count = std::min<uint32_t>(latest->count + entry.count, kLargestCount) & kLargestCount;
  if (__builtin_add_overflow(latest->weight, entry.weight, &latest->weight)) latest->weight = INT64_MAX;
}

// Where nearly every sample has a stack of its own, joining them gains little and would cost all the time there is. The
// rows then take more memory than the log does, so it is the bound that gives way.
void SampleLog::coarsen() {
  std::vector<bool> is_seen;
  size_t distinct = 0;
  for (const Entry& entry : entries_) {
    const size_t key = entry.row * kStates + static_cast<size_t>(entry.state);
    if (key >= is_seen.size()) is_seen.resize(2 * key + 1);
    distinct += is_seen[key] ? 0U : 1U;
    is_seen[key] = true;
  }
  while (entries_.size() > std::max(most_entries_ / 2, 2 * distinct) && bucket_ < INT64_MAX / 4) {
    bucket_ = std::max(2 * bucket_, 2 * kMillisecond);
    allow_step(bucket_);
    const std::vector<Entry> finer = take_entries();
    entries_.reserve(finer.size());
    for (const Entry& entry : finer) place(entry);
  }
  most_entries_ = std::max(most_entries_, 2 * entries_.size());
}

void SampleLog::shift(Nanoseconds by) {
  for (Entry& entry : entries_) entry.time = std::max<Nanoseconds>(entry.time + by, 0);
}

void SampleLog::renumber(const std::vector<uint32_t>& rows) {
  for (Entry& entry : entries_) entry.row = rows[entry.row];
  std::erase_if(entries_, [](const Entry& entry) { return entry.row == UINT32_MAX; });
  latest_.clear();
}

}  // namespace prof
