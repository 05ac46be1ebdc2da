#include "core/unwind/stack_history.h"

#include <ranges>

namespace prof {
namespace {

/// Fewer could coincide by chance.
constexpr size_t kSharedFrames = 3;
constexpr size_t kMostLinks = 50'000;

std::optional<uint32_t> module_of(const Frame& frame) {
  return frame.mapping->module == nullptr ? std::nullopt : std::optional(frame.mapping->module->id);
}

}  // namespace

uint64_t StackHistory::remember(std::span<const Frame> frames) {
  if (links_.size() > kMostLinks) *this = {};
  const auto callers = frames.subspan(1) | std::views::reverse;
  const auto [unshared, first_new] = std::ranges::mismatch(previous_, callers, {}, {}, key_of);
  previous_.erase(unshared, previous_.end());
  uint64_t turned = 0;
  for (const Frame& frame : std::ranges::subrange(first_new, callers.end())) {
    const Key caller = previous_.empty() ? Key{} : previous_.back();
    previous_.push_back(key_of(frame));
    Link& link =
        links_.try_emplace(key_of(frame), Link{caller, module_of(frame), frame.is_return_address}).first->second;
    if (std::exchange(link.caller, caller) == caller) continue;
    link.has_other_callers = true;
    turned = std::max(turned, frame.sp);
  }
  return turned;
}

StackHistory::Join StackHistory::callers_of(std::span<const Frame> frames, const AddressSpace& space,
                                            std::vector<Frame>& callers) const {
  callers.clear();
  if (frames.size() <= kSharedFrames) return Join::kUnknown;
  for (size_t index = frames.size() - kSharedFrames; index + 1 < frames.size(); ++index) {
    const auto link = links_.find(key_of(frames[index]));
    if (link == links_.end()) return Join::kUnknown;
    if (link->second.has_other_callers) return Join::kAmbiguous;
    if (link->second.caller != key_of(frames[index + 1])) return Join::kUnknown;
  }
  for (auto link = links_.find(key_of(frames.back()));
       link != links_.end() && frames.size() + callers.size() < Walk::kDepthLimit;) {
    if (link->second.has_other_callers) return Join::kAmbiguous;
    if (link->second.caller == Key{}) return Join::kUnique;
    link = links_.find(link->second.caller);
    if (link == links_.end()) break;
    Frame& caller = callers.emplace_back(
        Frame{{link->first.first}, link->first.second, nullptr, nullptr, link->second.is_return_address});
    caller.mapping = space.find(caller.address());
    if (caller.mapping == nullptr || module_of(caller) != link->second.module) break;
  }
  return Join::kUnknown;
}

}  // namespace prof
