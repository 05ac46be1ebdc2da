#include "core/record/books/heap_book.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/heap/wire.h"

namespace prof {
namespace {

std::string_view file_of(const Frame& frame) {
  return frame.is_generated() ? std::string_view{} : frame.mapping->module->path;
}

bool is_in_shim(const Frame& frame) {
  return file_of(frame).ends_with(wire::kShimName) || file_of(frame).starts_with(wire::kAgentPath);
}

}  // namespace

std::vector<ValueType> HeapBook::value_types() {
  return {{"samples", "count"},       {"alloc_objects", "count"}, {"temporary_objects", "count"},
          {"inuse_objects", "count"}, {"inuse_space", "bytes"},   {"peak_space", "bytes"},
          {"alloc_space", "bytes"}};
}

bool HeapBook::trim(Walk& walk, int32_t pid, const Block& block) const {
  std::vector<Frame>& frames = walk.frames;
  const auto caller = std::ranges::find_if_not(frames, is_in_shim);
  // An allocator's own calls are short. A hook further out has been left for other code, such as a signal's handler.
  constexpr ptrdiff_t kDeepestAllocator = 32;
  const auto near = std::ranges::subrange(caller, caller + std::min(kDeepestAllocator, frames.end() - caller));
  const auto outer =
      std::find_if(std::make_reverse_iterator(near.end()), std::make_reverse_iterator(caller), is_in_shim).base();
  if (block.is_mapping) {
    const std::string_view library = caller == frames.end() ? "" : base_name(file_of(*caller));
    const bool is_allocators =
        outer != caller || (library.starts_with("lib") && library.find("malloc") != std::string_view::npos);
    if (is_allocators || (block.is_moved && !ledger_.has_just_unmapped(pid))) return false;
  }
  frames.erase(frames.begin(), outer);
  return true;
}

void HeapBook::add(const AllocationEvent& allocation, Nanoseconds time, Thread thread, const RawStack& stack) {
  constexpr size_t kMostApart = 1000;
  thread.tid = 0;
  if (first_tids_.size() >= kMostApart && !first_tids_.contains(thread))
    thread = {0, 0, thread.process_name, thread.name};
  thread.tid = first_tids_.try_emplace(thread, thread.pid == 0 ? 0 : allocation.tid).first->second;
  const uint32_t site = recording_.tally_of(recording_.key_of(stack, std::move(thread)));
  recording_.add(site, 1, 0, stack.has_generated_code ? std::optional(time) : std::nullopt);
  if (stack.has_generated_code) generated_at_[site] = time;
  ledger_.allocate(allocation.pid, allocation.block, site, time);
}

void HeapBook::add(const ResidentEvent& reading, Nanoseconds time) {
  ledger_.note_level(time);
  resident_.add(reading, time, rounded(ledger_.live_bytes()));
}

void HeapBook::start_period(Nanoseconds time) {
  const Recording ended = std::exchange(recording_, {});
  const auto times = std::exchange(generated_at_, {});
  absl::flat_hash_map<uint32_t, uint32_t> adopted;
  ledger_ = std::move(ledger_).carried_over(time, [&](uint32_t old) {
    const auto [site, is_new] = adopted.try_emplace(old);
    if (!is_new) return site->second;
    site->second = recording_.adopt(ended, old);
    const auto at = times.find(old);
    recording_.add(site->second, 1, 0,
                   at == times.end() ? std::nullopt : std::optional(generated_at_[site->second] = at->second));
    return site->second;
  });
  carried_ = static_cast<uint32_t>(adopted.size());
  resident_ = ResidentLog(time);
  earlier_losses_ = losses_;
}

void HeapBook::note_losses(const HeapLossEvent& losses, Nanoseconds time) {
  if (losses.releases != losses_.releases) ledger_.doubt(time);
  losses_ = losses;
}

Cut HeapBook::cut(Occasion occasion, Nanoseconds time, const Thread& root) {
  const bool is_last = occasion == Occasion::kEnd;
  const bool is_period = occasion == Occasion::kPeriod || (is_last && periods_ > 0);
  Cut cut = (is_last ? std::move(recording_) : Recording(recording_)).into_cut();
  cut.occasion = occasion;
  Profile& profile = cut.profile;
  profile.value_types = value_types();
  profile.default_value = is_period || !is_last ? "inuse_space" : "";
  HeapFacts& facts =
      profile.facts.heap.emplace(HeapFacts{.period = is_period ? ++periods_ : 0,
                                           .snapshot = occasion == Occasion::kSnapshot ? ++snapshots_ : 0,
                                           .lost_frees = losses_.releases - earlier_losses_.releases});
  ledger_.describe(facts, is_last);
  resident_.describe(facts);
  std::vector<Ledger::Totals> sites = ledger_.totals(is_last);
  sites.resize(profile.samples.size());
  for (uint32_t number = 0; number < sites.size(); ++number) {
    const Ledger::Totals& site = sites[number];
    Sample& sample = profile.samples[number];
    sample.values = {sample.values.front() - (number < carried_ ? 1 : 0),
                     rounded(site.allocated.objects),
                     rounded(site.temporary_objects),
                     rounded(site.live.objects),
                     rounded(site.live.bytes),
                     rounded(site.bytes_at_peak),
                     rounded(site.allocated.bytes)};
    sample.heap_points = ledger_.points_of(number);
  }
  if (const int64_t lost = losses_.allocations - earlier_losses_.allocations; lost > 0) {
    profile.samples.push_back(
        {.values = {lost, losses_.objects - earlier_losses_.objects, 0, 0, 0, 0, losses_.bytes - earlier_losses_.bytes},
         .thread = append(profile.threads, root),
         .end = WalkEnd::kLost});
  }
  if (occasion == Occasion::kPeriod) start_period(time);
  return cut;
}

}  // namespace prof
