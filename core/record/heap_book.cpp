#include "core/record/heap_book.h"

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

void HeapBook::add(const SampleEvent& sample, Nanoseconds time, const Thread& thread, std::span<const RawFrame> stack,
                   const Walk& walk) {
  constexpr size_t kMostTimes = 64;
  constexpr size_t kMostApart = 1000;
  const bool is_apart =
      threads_.size() < kMostApart || threads_.contains({thread.pid, thread.process_name, thread.name});
  const auto [label, is_new] = threads_.try_emplace({is_apart ? thread.pid : 0, thread.process_name, thread.name});
  if (is_new) label->second = recording_.add_thread(is_apart ? thread : Thread{0, 0, thread.process_name, thread.name});
  const uint32_t site =
      recording_.add({.leaf = recording_.add_stack(stack), .thread = label->second, .end = walk.end}, 1, 0);
  if (std::ranges::any_of(walk.frames, &Frame::is_generated)) recording_.add_time(site, time, kMostTimes);
  ledger_.allocate(sample.pid, *sample.block, site, time);
}

void HeapBook::note_losses(const HeapLossEvent& losses, Nanoseconds time) {
  if (losses.releases != losses_.releases) ledger_.doubt(time);
  losses_ = losses;
}

HeapBook::Extract HeapBook::extract(int64_t snapshot, const Thread& root) const {
  Extract extract{recording_, {}, {.snapshot = snapshot, .lost_frees = losses_.releases}};
  ledger_.describe(extract.facts);
  for (const Ledger::Totals& site : ledger_.totals(snapshot == 0)) {
    extract.values.push_back({recording_.tallies()[extract.values.size()].count, rounded(site.allocated.objects),
                              rounded(site.temporary_objects), rounded(site.live.objects), rounded(site.live.bytes),
                              rounded(site.bytes_at_peak), rounded(site.allocated.bytes)});
  }
  if (losses_.allocations > 0) {
    extract.recording.add({.thread = extract.recording.add_thread(root), .end = WalkEnd::kLost}, losses_.allocations,
                          0);
    extract.values.push_back({losses_.allocations, losses_.objects, 0, 0, 0, 0, losses_.bytes});
  }
  return extract;
}

}  // namespace prof
