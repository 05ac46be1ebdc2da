#include "symbolize/generated_names.h"

#include "jit/runtimes/runtime.h"
#include "symbolize/demangle/demangle.h"

namespace prof {
namespace {

SourceFrame describe(const GeneratedCode& code) {
  SourceFrame frame{.system_name = code.name};
  if (std::optional<JitName> tidy = tidy_name(code.name, code.runtime)) {
    frame = {std::move(tidy->name), code.name, std::move(tidy->file), tidy->line, tidy->line};
  } else {
    frame.name = is_mangled(code.name) ? short_name(code.name) : code.name;
  }
  // Where the name has a file, a line from another is an inlined callee's, or has a garbled file name.
  if ((code.line != 0 || !code.file.empty()) && code.file.ends_with(frame.file)) {
    if (frame.file.empty()) frame.file = code.file;
    frame.line = code.line;
  }
  return frame;
}

}  // namespace

uint32_t GeneratedNames::add_location(uint64_t address, const SourceFrames& names) {
  if (binary_ == kNoIndex)
    binary_ = append(cut_.profile.binaries, Binary{.path = std::string(kJitPath), .limit = uint64_t{1} << 63});
  return append(cut_.profile.locations, Location{binary_, address, table_.lines_of(names)});
}

uint32_t GeneratedNames::location_of_managed(uint32_t frame, bool with_inlined) {
  const std::span codes = cut_.managed.at(frame);
  SourceFrames names;
  std::ranges::transform(with_inlined ? codes : codes.last(1), std::back_inserter(names), describe);
  return add_location(0, names);
}

uint32_t GeneratedNames::location_of(uint32_t frame, Nanoseconds time) {
  const GeneratedCode& code =
      *std::prev(std::ranges::upper_bound(cut_.generated.at(frame), time, {}, &GeneratedCode::since));
  if (code.name.empty()) return table_.label(kUnknownMappingLabel);
  const auto [known, is_new] = locations_.try_emplace(&code);
  if (!is_new) return known->second;
  return known->second = add_location(cut_.frames[frame].address, {describe(code)});
}

Nanoseconds GeneratedNames::next_change(uint32_t frame, Nanoseconds time) const {
  if (cut_.frames[frame].kind != RawFrame::Kind::kAnonymous) return INT64_MAX;
  const CodeHistory& history = cut_.generated.at(frame);
  const auto next = std::ranges::upper_bound(history, time, {}, &GeneratedCode::since);
  return next == history.end() ? INT64_MAX : next->since;
}

}  // namespace prof
