#include "core/record/books/heap_book.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/heap/wire.h"

namespace prof {
namespace {

std::string_view file_of(const Frame& frame) {
  return frame.is_generated() ? std::string_view{} : frame.mapping->module->path;
}

bool is_in_shim(const Frame& frame) { return file_of(frame).ends_with(wire::kShimName); }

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
  if (first_tids_.size() >= kMostApart && !first_tids_.contains(thread)) thread.pid = 0;
  thread.tid = first_tids_.try_emplace(thread, thread.pid == 0 ? 0 : allocation.tid).first->second;
  const uint32_t site = recording_.tally_of(recording_.key_of(stack, std::move(thread)));
  recording_.add(site, 1, 0, stack.has_generated_code ? std::optional(time) : std::nullopt);
  ledger_.allocate(allocation.pid, allocation.block, site, time);
}

void HeapBook::note_losses(const HeapLossEvent& losses, Nanoseconds time) {
  if (losses.releases != losses_.releases) ledger_.doubt(time);
  losses_ = losses;
}

Cut HeapBook::cut(Occasion occasion, const Thread& root) {
  const bool is_snapshot = occasion == Occasion::kSnapshot;
  Cut cut = (is_snapshot ? Recording(recording_) : std::move(recording_)).into_cut();
  cut.occasion = occasion;
  Profile& profile = cut.profile;
  profile.value_types = value_types();
  profile.default_value = is_snapshot ? "inuse_space" : "";
  ledger_.describe(profile.facts.heap.emplace(
      HeapFacts{.snapshot = is_snapshot ? ++snapshots_ : 0, .lost_frees = losses_.releases}));
  std::vector<Ledger::Totals> sites = ledger_.totals(!is_snapshot);
  sites.resize(profile.samples.size());
  for (auto site = sites.begin(); Sample & sample : profile.samples) {
    sample.values = {sample.values.front(),         rounded(site->allocated.objects), rounded(site->temporary_objects),
                     rounded(site->live.objects),   rounded(site->live.bytes),        rounded(site->bytes_at_peak),
                     rounded(site->allocated.bytes)};
    ++site;
  }
  if (losses_.allocations > 0) {
    profile.samples.push_back({.values = {losses_.allocations, losses_.objects, 0, 0, 0, 0, losses_.bytes},
                               .thread = append(profile.threads, root),
                               .end = WalkEnd::kLost});
  }
  return cut;
}

}  // namespace prof
