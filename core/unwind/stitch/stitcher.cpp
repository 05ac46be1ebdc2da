#include "core/unwind/stitch/stitcher.h"

namespace prof {
namespace {

/// Within this time of a sample, prof wakes up and reads unless it is disturbed.
constexpr Nanoseconds kPrompt = 2 * kMillisecond;
/// After this, a read says nothing about the sample, unless the thread has slept since.
constexpr Nanoseconds kLate = 100 * kMillisecond;
constexpr Nanoseconds kCostlyRead = 300 * kMicrosecond;
constexpr size_t kMostWatches = 4;  ///< For one thread.
/// A watch ends when this many samples in a row have not been cut at its seam, or none has come for this long.
constexpr int kIdleSamples = 20;
constexpr Nanoseconds kIdleTime = 2 * kSecond;

/// What tells a frame from others at the same depth.
std::pair<uint64_t, uint32_t> code_of(const Frame& frame) {
  return {frame.pc.value, frame.is_interpreted ? frame.managed : 0};
}

uint64_t hash_of(std::span<const Frame> frames) {
  uint64_t hash = 0;
  for (const Frame& frame : frames) hash = absl::HashOf(hash, code_of(frame));
  return hash;
}

/// The frames beyond `last`; none if that is not among `frames`.
std::span<const Frame> callers_in(std::span<const Frame> frames, const Frame& last) {
  const auto found = std::ranges::find_if(frames, [&](const Frame& frame) {
    // What names the last frame of a cut walk may lie beyond the snapshot.
    const bool is_same = last.managed == 0 ? frame.pc == last.pc : code_of(frame) == code_of(last);
    return frame.sp == last.sp && (is_same || !frame.is_return_address || !last.is_return_address);
  });
  return found == frames.end() ? std::span<const Frame>{} : std::span(found + 1, frames.end());
}

/// Only the depth limit can make one list the start of the other.
bool agree(std::span<const Frame> first, std::span<const Frame> second) {
  const size_t size = std::min(first.size(), second.size());
  const auto place = [](const Frame& frame) { return std::pair(code_of(frame), frame.sp); };
  return size > 0 && std::ranges::equal(first.first(size), second.first(size), {}, place, place);
}

/// The chain ends at the first function without a frame pointer, so it may lack the two frames of libc that start a
/// thread. A read of a stack that is being rewritten can end early, at a null or at a pointer to a function, so no
/// other first frame is taken on trust.
bool is_in_chain(Bytes chain, std::span<const Frame> callers) {
  constexpr size_t kStartingFrames = 2;
  std::vector<uint64_t> addresses;
  for (ByteReader reader(chain); reader.remaining() >= sizeof(uint64_t);) addresses.push_back(reader.u64());
  if (callers.size() <= kStartingFrames || callers.back().rule->kind != Rule::Kind::kOutermost) return false;
  if (std::ranges::any_of(callers, &Frame::is_interpreted)) return false;
  const auto needed = callers.first(callers.size() - (callers.back().is_return_address ? kStartingFrames : 0));
  return !std::ranges::search(addresses, needed, {}, {}, [](const Frame& frame) { return frame.pc.value; }).empty();
}

Join join_at(const WalkTarget& target, const Walk& walk) {
  const Frame& last = walk.frames.back();
  Join join{.cut = walk.end, .inner = hash_of(walk.frames)};
  join.file = last.is_generated() ? ~uint64_t{target.image} : last.mapping->module->id;
  join.address = last.is_generated() ? last.pc.value : last.elf_pc().value;
  return join;
}

}  // namespace

Stitcher::Stitcher(Unwinder& unwinder, Nanoseconds longest_delay, std::function<Nanoseconds()> clock)
    : live_(unwinder), prompt_(std::max(kPrompt, longest_delay + kPrompt / 2)), now_(std::move(clock)) {}

// Samples that come in one batch are read within microseconds, and such reads would agree whatever the thread does. So
// only the first of them counts as a sighting.
bool Stitcher::read(const Sample& sample, Watch& watch, size_t first_kept) {
  const Nanoseconds age = now_() - sample.target.time;
  if (!live_.walk(sample.target, watch.cut, extended_)) return false;
  if (watch.sightings.front().time > sample.target.time) return true;

  std::ranges::rotate(watch.sightings, watch.sightings.end() - 1);
  auto& [newest, middle, oldest] = watch.sightings;
  newest.frames.assign(extended_.frames.begin() + static_cast<ptrdiff_t>(first_kept), extended_.frames.end());
  newest.time = now_();
  newest.cost = newest.time - sample.target.time - age;
  newest.was_held_up = newest.cost > kPrompt + 2 * middle.cost;
  newest.is_prompt = age <= prompt_ && !newest.was_held_up;

  const Frame& last = extended_.frames[watch.cut.frames - 1];
  const auto callers = std::span(extended_.frames).subspan(watch.cut.frames);
  if (const auto before = callers_in(middle.frames, last); !before.empty() && !agree(callers, before)) {
    statistics_.add_change(watch.join,
                           newest.is_prompt && middle.is_prompt && agree(callers, callers_in(oldest.frames, last)));
  }
  return true;
}

// The callers changed between the two reads, or had time to. The sample's own frames may still tell which it had.
std::optional<Join> Stitcher::join_by_history(const Sample& sample, Join join, size_t seam,
                                              std::span<const Frame> earlier) {
  join.grounds = Join::Grounds::kHistory;
  const uint64_t later_hash = join.outer;
  const uint64_t earlier_hash = hash_of(earlier);
  if (statistics_.has_history(join, earlier_hash == later_hash ? std::nullopt : std::optional(earlier_hash)))
    return join;
  join.outer = earlier_hash;
  if (earlier_hash == later_hash || !statistics_.has_history(join, later_hash)) return std::nullopt;
  extended_.frames.resize(seam);
  for (Frame caller : earlier) {
    caller.mapping = sample.target.space.find(caller.address());
    if (caller.mapping == nullptr) return std::nullopt;
    extended_.frames.push_back(caller);
  }
  return join;
}

// `lately` is the time of one of the thread's samples a few before this.
std::optional<Join> Stitcher::stitch(const Sample& sample, Nanoseconds lately, Watch& watch, Walk& walk) {
  const Nanoseconds age = now_() - sample.target.time;
  const auto is_asleep = [&] { return sample.is_still_asleep && sample.is_still_asleep(); };
  if ((age > kLate && !is_asleep()) || !read(sample, watch, 0)) return std::nullopt;
  const size_t seam = walk.frames.size();
  const Sighting& before = watch.sightings[1];
  const bool is_watched = before.time <= sample.target.time && sample.target.time - before.time <= kLate;
  const auto earlier = is_watched ? callers_in(before.frames, walk.frames.back()) : std::span<const Frame>{};
  const auto later = std::span(extended_.frames).subspan(seam);

  std::optional<Join> join = watch.join;
  join->outer = hash_of(later);
  // Outliers are counted only among reads that keep up with the samples, so they say nothing of a wider bracket.
  const Sighting& after = watch.sightings[0];
  const bool is_narrow = before.time - before.cost >= std::min(lately, sample.target.time - 2 * kPrompt);
  const bool is_bracket = is_narrow && age <= prompt_ && !after.was_held_up && agree(earlier, later) &&
                          agree(callers_in(after.frames, walk.frames.back()), later);
  // It speaks for the seam only if the same two reads could have shown an outlier, and then only once.
  const bool is_own_read = after.time - after.cost >= sample.target.time + age;
  if (is_bracket && is_own_read && before.is_prompt) statistics_.add_bracket(*join);
  if (is_in_chain(sample.target.chain, later)) {
    join->grounds = Join::Grounds::kChain;
  } else if (is_asleep()) {
    join->grounds = Join::Grounds::kAsleep;
  } else if (earlier.empty() || age > kLate) {
    return std::nullopt;
  } else if (!is_bracket) {
    join = join_by_history(sample, *join, seam, earlier);
    if (!join) return std::nullopt;
  }
  std::swap(walk, extended_);
  walk.stitch = join->grounds == Join::Grounds::kHistory ? Stitch::kHistory : Stitch::kLive;
  walk.seam = static_cast<uint32_t>(seam);
  return join;
}

std::optional<Join> Stitcher::take(const Sample& sample, Walk& walk) {
  const Nanoseconds time = sample.target.time;
  if (!sample.target.memory) return std::nullopt;
  const bool is_wanted = is_cut(walk);
  if (time - last_sweep_ > kIdleTime) {
    last_sweep_ = time;
    absl::erase_if(threads_, [&](const auto& thread) { return time - thread.second.samples.front() > kIdleTime; });
  }

  auto& [watches, last_whole, samples] = threads_[sample.tid];
  const Nanoseconds gap = time - samples.front();
  const Nanoseconds lately = std::exchange(samples.back(), time);
  std::ranges::rotate(samples, samples.end() - 1);
  if (walk.end == WalkEnd::kWhole) {
    last_whole.frames.assign(walk.frames.begin(), walk.frames.end());
    last_whole.time = time;
  }
  std::optional<Join> join;
  if (is_wanted) {
    const auto known = std::ranges::find_if(watches, [&](const Watch& watch) {
      return !callers_in(watch.sightings.front().frames, walk.frames.back()).empty();
    });
    Watch watch{{sample.registers, sample.memory, walk}, join_at(sample.target, walk)};
    if (known != watches.end()) {
      watch.sightings = std::move(known->sightings);
      watches.erase(known);
    } else if (!callers_in(last_whole.frames, walk.frames.back()).empty()) {
      watch.sightings.front() = last_whole;
    }
    // Where reads take about as long as samples are apart, a backlog would never clear, and no read be prompt again.
    const Sighting& latest = watches.emplace_front(std::move(watch)).sightings.front();
    const bool is_behind = latest.time > time + kPrompt && latest.cost > std::max(gap / 2, kCostlyRead);
    if (!is_behind || sample.is_still_asleep) join = stitch(sample, lately, watches.front(), walk);
  }
  for (Watch& watch : watches) {
    if (is_wanted && &watch == &watches.front()) continue;
    ++watch.samples_since;
    if (watch.sightings.front().time <= time && now_() - time <= kLate) read(sample, watch, watch.cut.frames - 1);
  }
  watches.remove_if(
      [](const Watch& watch) { return watch.sightings.front().frames.empty() || watch.samples_since >= kIdleSamples; });
  if (watches.size() > kMostWatches) watches.pop_back();
  return join;
}

}  // namespace prof
