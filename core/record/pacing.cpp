#include "core/record/pacing.h"

namespace prof {
namespace {

/// The rings wake the reader only as they fill. It also looks this often, so that the files of a short-lived process
/// are opened while they exist.
constexpr Nanoseconds kUsualWait = 20 * kMillisecond;
/// Each look costs, so there are half as many once no process has done anything but run for this long.
constexpr Nanoseconds kQuietSpell = 500 * kMillisecond;
constexpr Nanoseconds kLongestBatch = 250 * kMillisecond;
constexpr size_t kLargeBatch = 1 << 20;

}  // namespace

void Pacing::note_cut_walk(Nanoseconds time, int64_t number, bool shows_in_record) {
  constexpr int64_t kSamplesInARun = 20;  // Keeping in step is costly, and one cut walk does not foretell another.
  if (!shows_in_record) needed_process_ = time;
  if (number - std::exchange(last_cut_, number) < kSamplesInARun) needed_stack_ = time;
}

bool Pacing::is_in_step(Nanoseconds time) const {
  const Nanoseconds since = time - needed_stack_;
  return since >= 0 && since <= std::max(30 * kMillisecond, 10 * interval_);
}

void Pacing::note(const Event& event) {
  if (const auto* sample = std::get_if<SampleEvent>(&event.what)) {
    // A thread's snapshot often runs on into whatever lies above its stack, so being full tells little there.
    if (const Snapshot* snapshot = snapshot_of(event))
      is_urgent_ |= snapshot->stack.empty() || (snapshot->is_full && sample->tid == sample->pid);
  } else if (!std::holds_alternative<AllocationEvent>(event.what)) {
    const auto* map = std::get_if<MapEvent>(&event.what);
    is_urgent_ |= map != nullptr ? map->mapping.elf() == nullptr : std::holds_alternative<LossEvent>(event.what);
    last_change_ = event.time;
  }
}

// A ring's own wake-up mark cannot be changed once it is mapped, and one low enough to keep in step would cost every
// recording dearly.
Nanoseconds Pacing::time_to_next_look(Nanoseconds time) {
  constexpr Nanoseconds kMargin = 30 * kMicrosecond;
  constexpr Nanoseconds kShortWait = 4 * kMillisecond;
  if (!is_in_step(time) && time - young_runtime_ < 2 * kUsualWait) return kShortWait;
  if (!is_in_step(time)) return time - last_change_ > kQuietSpell ? 2 * kUsualWait : kUsualWait;
  const Nanoseconds wait = std::min(step() - (time - needed_stack_) % step(), kMillisecond);
  // A loop that lasts about one step looks the same at each sample, and again at each read just after one, though the
  // two differ. Only a read at another point of the step can show that, so one step in three has such a read.
  const auto below = [&](Nanoseconds end) { return std::uniform_int_distribution<Nanoseconds>(0, end - 1)(random_); };
  return wait + kMargin + (below(3 * step()) < wait ? below(longest_delay()) : 0);
}

bool Pacing::hands_over(Nanoseconds time, size_t queued) {
  // A runtime may write its files just as it falls asleep, and they are sought with each batch.
  if (queued == 0) return time - handed_over_ >= kUsualWait && time - needed_process_ < kSecond;
  // The longer that no sample has needed the live process, the longer the next ones may be left to pile up.
  const Nanoseconds calm = time - std::max(start_, needed_process_.load());
  const bool is_due = time - handed_over_ >= std::min(calm / 4, kLongestBatch);
  if (!std::exchange(is_urgent_, false) && !is_due && queued < kLargeBatch && !is_in_step(time)) return false;
  handed_over_ = time;
  return true;
}

}  // namespace prof
