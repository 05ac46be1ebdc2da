// The spans of a profile: adding them, and keeping the samples that lie inside some.
#pragma once

#include "core/base/warnings.h"
#include "core/profile/transform/pattern.h"

namespace prof {

/// No time in a span is further from 0, so sums of a few cannot overflow.
constexpr Nanoseconds kLatestSpan = INT64_MAX / 4;

void shift_spans(std::vector<NamedSpan>& spans, Nanoseconds by);
/// By their starts, and each once.
void sort_spans(std::vector<NamedSpan>& spans);

/// Adds those of `spans`, whose times are monotonic, that touch the profile's time. Throws Error if it has no such
/// times.
void add_spans(Profile& profile, const std::vector<NamedSpan>& spans, Warnings& warnings);

/// Keeps the time that lies in a span whose name has one of `patterns`. Throws Error if it has no spans.
void keep_during(Profile& profile, const std::vector<Pattern>& patterns, Warnings& warnings);

}  // namespace prof
