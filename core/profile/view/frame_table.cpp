#include "core/profile/view/frame_table.h"

#include <fmt/format.h>

#include <map>
#include <ranges>

#include "core/base/text.h"
#include "core/profile/view/labels.h"

namespace prof {
namespace {

using Kind = ShownFrame::Kind;

Kind kind_of(const Profile& profile, const Location& location, bool is_inlined) {
  const std::string_view path = profile.path_of(location);
  if (path == kKernelPath) return Kind::kKernel;
  if (is_inlined) return Kind::kInlined;
  if (path == kJitPath) return Kind::kJit;
  return path.empty() && !profile.is_named(location) ? Kind::kLabel : Kind::kNative;
}

}  // namespace

FrameTable::FrameTable(const Profile& profile, const View& view)
    : stacks_(profile.stacks), by_name_alone_(view.by_name_alone), by_site_(view.by_site) {
  if (view.annotate) seam_ = add({.name = std::string(kStitchedLabel), .kind = Kind::kLabel});
  add_threads(profile, view);
  const Location* previous = nullptr;
  for (const Location& location : profile.locations) {
    first_frame_.push_back(static_cast<uint32_t>(location_frames_.size()));
    if (is_shown_alike(location, std::exchange(previous, &location))) {
      location_frames_.push_back(location_frames_.back());
      continue;
    }
    for (const Line& line : location.lines | std::views::reverse) {
      const Function& function = profile.functions[line.function];
      const bool is_inlined = &line != &location.lines.back();
      if (is_inlined && !view.inlines) break;
      ShownFrame frame{function.name, base_name(profile.path_of(location)), function.file, by_site_ ? line.number : 0,
                       kind_of(profile, location, is_inlined)};
      if (view.lines && line.number != 0) frame.name += fmt::format(" ({}:{})", base_name(function.file), line.number);
      location_frames_.push_back(add(std::move(frame)));
    }
  }
  first_frame_.push_back(static_cast<uint32_t>(location_frames_.size()));
}

uint32_t FrameTable::add(ShownFrame frame) {
  const auto [known, is_new] =
      by_name_alone_
          ? known_.try_emplace({frame.name, {}, {}, {}, 0})
          : known_.try_emplace({frame.name, frame.module, frame.kind, by_site_ ? frame.file : "", frame.line});
  if (is_new) known->second = append(frames_, std::move(frame));
  return known->second;
}

// A thread's id is shown only where its name does not tell it apart, so that two runs can still be compared.
void FrameTable::add_threads(const Profile& profile, const View& view) {
  const bool shows_threads = view.threads;
  const auto name_of = [&](const Thread& thread) -> const std::string& {
    return view.has_kernels_names || view.by_name_alone ? thread.name : thread.best_name();
  };
  std::map<std::tuple<int32_t, std::string_view, std::string_view>, std::pair<int32_t, bool>> first_and_shared;
  for (const Sample& sample : std::span(profile.samples).first(shows_threads ? profile.samples.size() : 0)) {
    const Thread& thread = profile.threads[sample.thread];
    auto& [first, shared] =
        first_and_shared.try_emplace({thread.pid, thread.process_name, name_of(thread)}, thread.tid, false)
            .first->second;
    shared |= first != thread.tid;
  }
  const std::vector<std::string_view> titles = process_titles(profile);
  for (const Thread& thread : profile.threads) {
    const std::string process(view.has_kernels_names || view.by_name_alone ? thread.process_name
                                                                           : titles[thread_frames_.size()]);
    std::vector<uint32_t>& frames = thread_frames_.emplace_back();
    if (!process.empty()) frames.push_back(add({.name = process, .kind = Kind::kProcess}));
    if (!shows_threads || thread.name.empty()) continue;
    const bool is_shared =
        !by_name_alone_ && first_and_shared[{thread.pid, thread.process_name, name_of(thread)}].second;
    frames.push_back(add({.name = is_shared ? fmt::format("{} ({})", name_of(thread), thread.tid) : name_of(thread),
                          .kind = Kind::kProcess}));
  }
}

void FrameTable::list(const Sample& sample, std::vector<uint32_t>& stack) const {
  stack.clear();
  for (uint32_t node = sample.stack; node != StackTable::kEmpty; node = stacks_[node].parent) {
    if (seam_ != kNoIndex && stacks_[node].is_seam != 0 && node != sample.stack) stack.push_back(seam_);
    for (const uint32_t frame : frames_of(stacks_[node].frame) | std::views::reverse) stack.push_back(frame);
  }
  stack.insert(stack.end(), thread_frames_[sample.thread].rbegin(), thread_frames_[sample.thread].rend());
  std::ranges::reverse(stack);
}

void FrameTable::find_lines(const Profile& profile) {
  const std::vector<double> uses = profile.uses_of_locations();
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, double> sums;
  std::vector<double> most(frames_.size(), -1);
  for (uint32_t location = 0; location < uses.size(); ++location) {
    auto line = profile.locations[location].lines.rbegin();
    for (const uint32_t frame : frames_of(location)) {
      const uint32_t number = line++->number;
      const double sum = sums[{frame, number}] += uses[location];
      if (number == 0 || sum <= most[frame]) continue;
      most[frame] = sum;
      frames_[frame].line = number;
    }
  }
}

}  // namespace prof
