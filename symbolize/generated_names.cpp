#include "symbolize/generated_names.h"

#include "symbolize/demangle/demangle.h"

namespace prof {
namespace {

SourceFrame describe(const Code& code, ProcessAddress address, const Runtime* runtime) {
  SourceFrame frame{.system_name = std::string(code.name)};
  if (std::optional<JitName> tidy = tidy_name(code.name, runtime)) {
    frame = {std::move(tidy->name), frame.system_name, std::move(tidy->file), tidy->line};
  } else {
    frame.name = is_mangled(code.name) ? short_name(code.name) : frame.system_name;
  }
  if (code.lines == nullptr) return frame;
  const auto after = std::ranges::upper_bound(*code.lines, address - code.range.start, {}, &CodeLine::offset);
  // Where the name has a file, a line from another is an inlined callee's, or has a garbled file name.
  if (after != code.lines->begin() && (frame.file.empty() || std::prev(after)->file.ends_with(frame.file))) {
    if (frame.file.empty()) frame.file = std::prev(after)->file;
    frame.line = std::prev(after)->number;
  }
  return frame;
}

}  // namespace

GeneratedNames::GeneratedNames(const Recording& recording, const JitCode& code, Profile& profile, LocationTable& table)
    : recording_(recording), profile_(profile), table_(table) {
  std::map<uint32_t, std::map<ProcessAddress, uint32_t>> frames_by_image;
  for (uint32_t index = 0; index < recording.frames().size(); ++index) {
    const RawFrame& frame = recording.frames()[index];
    if (frame.kind == RawFrame::Kind::kAnonymous) frames_by_image[frame.owner][{frame.address}] = index;
  }
  for (const auto& [image, frames] : frames_by_image) {
    runtimes_[image] = code.runtime_of(image);
    std::vector<ProcessAddress> addresses;
    for (const auto& [address, index] : frames) addresses.push_back(address);
    std::vector<CodeTimeline> timelines = code.timelines(image, addresses);
    auto timeline = timelines.begin();
    for (const auto& [address, index] : frames) timelines_[index] = std::move(*timeline++);
  }
}

uint32_t GeneratedNames::location_of(uint32_t frame, Nanoseconds time) {
  const Code* code = code_at(timelines_.at(frame), time);
  if (code == nullptr) return table_.label(kUnknownMappingLabel);
  const auto [known, is_new] = locations_.try_emplace({frame, code});
  if (!is_new) return known->second;
  if (binary_ == kNoIndex)
    binary_ = append(profile_.binaries, Binary{.path = std::string(kJitPath), .limit = uint64_t{1} << 63});
  const RawFrame& raw = recording_.frames()[frame];
  const SourceFrame names = describe(*code, {raw.address}, runtimes_.at(raw.owner));
  return known->second = append(profile_.locations, Location{binary_, raw.address, table_.lines_of({names})});
}

Nanoseconds GeneratedNames::next_change(uint32_t frame, Nanoseconds time) const {
  const CodeTimeline& timeline = timelines_.at(frame);
  const auto next = std::ranges::upper_bound(timeline, time, {}, &CodeTimeline::value_type::first);
  return next == timeline.end() ? INT64_MAX : next->first;
}

}  // namespace prof
