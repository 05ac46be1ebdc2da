// Files of spans: a start and an end in monotonic nanoseconds, and a name, on each line.
#pragma once

#include "core/profile/profile.h"
#include "formats/text_lines.h"

namespace prof {

constexpr size_t kLargestMarkerFile = size_t{512} << 20;

/// Empty if the line is not a span.
std::optional<NamedSpan> parse_span(std::string_view line);
/// The cause and the fix, for the latest of `lines`.
std::string explain_bad_span(const TextLines& lines);

/// A whole file. Throws Error, which speaks of it as "it".
std::vector<NamedSpan> read_markers(std::string_view bytes);

}  // namespace prof
