#include "core/record/late_walks.h"

namespace prof {

bool LateWalks::wants(const SampleEvent& sample, const Walk& walk) const {
  constexpr size_t kMostBytes = 32 << 20;
  // A second walk could not read the runtime again, and would lose its names.
  return walk.end == WalkEnd::kUnknownCode && walk.stitch == Stitch::kNone && bytes_ <= kMostBytes &&
         sample.count > 0 && std::holds_alternative<Snapshot>(sample.user) &&
         std::ranges::none_of(walk.frames, &Frame::managed);
}

void LateWalks::hold(const SampleEvent& sample, Nanoseconds time, const Process& process, const Walk& walk,
                     uint32_t tally) {
  Held held{{sample, time}, process.space, process.image, tally, walk.frames.size()};
  bytes_ += held.copy.size() + held.space.mappings().size() * sizeof(Mapping);
  held_.push_back(std::move(held));
}

void LateWalks::retry(StackResolver& resolver, absl::FunctionRef<void(uint32_t, const RawStack&)> correct) {
  for (const Held& held : std::exchange(held_, {})) {
    const SampleEvent& sample = held.copy.sample();
    const Walk& walk = resolver.walk_again(std::get<Snapshot>(sample.user), held.copy.time(), held.space, held.image);
    // The first walk could read the code, so it stands unless a record carries this one past its end.
    if (walk.frames.size() > held.depth && walk.frames[held.depth - 1].rule->origin == Rule::Origin::kTable)
      correct(held.tally, resolver.stack(sample.kernel_frames, held.image));
  }
  bytes_ = 0;
}

}  // namespace prof
