#include "core/profile/transform/pattern.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "core/profile/view/frame_table.h"

namespace prof {

Pattern::Pattern(const std::string& text) : expression_(std::make_shared<RE2>(text, RE2::Quiet)) {
  if (!expression_->ok()) {
    throw std::invalid_argument(fmt::format("'{}' is not a regular expression: {}", text, expression_->error()));
  }
}

const std::string& Pattern::text() const { return expression_->pattern(); }

bool Pattern::is_found_in(std::string_view name) const {
  return RE2::PartialMatch({name.data(), name.size()}, *expression_);
}

std::vector<bool> Pattern::match_samples(const Profile& profile) const {
  const bool spans_frames = text().find(';') != std::string::npos;
  const FrameTable table(profile, {});
  std::vector<bool> frame_matches;
  for (const ShownFrame& frame : table.frames())
    frame_matches.push_back(!spans_frames && frame.kind != ShownFrame::Kind::kProcess && is_found_in(frame.name));
  const std::vector<bool> stack_matches = profile.stacks.fold(false, [&](bool callers_match, uint32_t location) {
    return callers_match ||
           std::ranges::any_of(table.frames_of(location), [&](uint32_t frame) { return frame_matches[frame]; });
  });
  std::vector<bool> matches;
  std::vector<uint32_t> stack;
  std::string folded;
  for (const Sample& sample : profile.samples) {
    if (spans_frames) table.list(sample, stack);
    folded.clear();
    for (size_t depth = 0; depth < stack.size(); ++depth)
      (folded += depth > 0 ? ";" : "") += table.frames()[stack[depth]].name;
    matches.push_back(spans_frames ? is_found_in(folded) : stack_matches[sample.stack]);
  }
  return matches;
}

}  // namespace prof
