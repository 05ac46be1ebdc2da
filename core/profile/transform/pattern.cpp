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
  // A frame may have its line after its name.
  return RE2::PartialMatch({name.data(), name.size()}, *expression_) || names_.contains(name) ||
         names_.contains(name.substr(0, name.rfind(" (")));
}

Pattern Pattern::exactly(std::string_view name) {
  Pattern pattern("[^\\s\\S]");
  pattern.names_.emplace(name);
  return pattern;
}

Pattern Pattern::in_either(const Spellings& spellings) const {
  Pattern wider = *this;
  for (const auto& [name, brief] : spellings) {
    if (is_found_in(name) || is_found_in(brief)) wider.names_.insert({name, brief});
  }
  return wider;
}

std::vector<bool> Pattern::match_samples(const Profile& profile) const {
  const bool spans_frames = text().find(';') != std::string::npos;
  const FrameTable table(profile, {});
  const Spellings spellings = spellings_of(profile);
  std::vector<std::string_view> briefs;
  std::vector<bool> frame_matches;
  for (const ShownFrame& frame : table.frames()) {
    briefs.emplace_back(spellings.contains(frame.name) ? spellings.at(frame.name) : frame.name);
    frame_matches.push_back(!spans_frames && frame.kind != ShownFrame::Kind::kProcess &&
                            (is_found_in(frame.name) || is_found_in(briefs.back())));
  }
  const std::vector<bool> stack_matches = profile.stacks.fold(false, [&](bool callers_match, uint32_t location) {
    return callers_match ||
           std::ranges::any_of(table.frames_of(location), [&](uint32_t frame) { return frame_matches[frame]; });
  });
  std::vector<bool> matches;
  std::vector<uint32_t> stack;
  std::string folded;
  const auto is_in_folded = [&](bool is_brief) {
    folded.clear();
    for (size_t depth = 0; depth < stack.size(); ++depth)
      (folded += depth > 0 ? ";" : "") += is_brief ? briefs[stack[depth]] : table.frames()[stack[depth]].name;
    return is_found_in(folded);
  };
  for (const Sample& sample : profile.samples) {
    if (spans_frames) table.list(sample, stack);
    matches.push_back(spans_frames ? is_in_folded(false) || (!spellings.empty() && is_in_folded(true))
                                   : stack_matches[sample.stack]);
  }
  return matches;
}

}  // namespace prof
