#include "core/profile/transform/spans.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/profile/transform/time_window.h"

namespace prof {

void shift_spans(std::vector<NamedSpan>& spans, Nanoseconds by) {
  for (NamedSpan& span : spans) {
    for (Nanoseconds* time : {&span.start, &span.end})
      *time = std::clamp(*time + std::clamp(by, -2 * kLatestSpan, 2 * kLatestSpan), -kLatestSpan, kLatestSpan);
  }
}

void sort_spans(std::vector<NamedSpan>& spans) {
  // Of two that are alike, the one that knows its process stays.
  const auto key_of = [](const NamedSpan& span) { return std::tie(span.start, span.end, span.name); };
  std::ranges::sort(spans, [&](const NamedSpan& a, const NamedSpan& b) {
    return key_of(a) != key_of(b) ? key_of(a) < key_of(b) : a.pid > b.pid;
  });
  spans.erase(std::ranges::unique(spans, {}, key_of).begin(), spans.end());
}

void add_spans(Profile& profile, const std::vector<NamedSpan>& spans, Warnings& warnings) {
  const Nanoseconds start = profile.facts.monotonic_start;
  if (!profile.log || start <= 0) {
    throw Error("--markers needs a profile whose samples have times on the monotonic clock",
                profile.facts.sampler == kPerfRecordSampler ? "record with `perf record -k mono`"
                                                            : "make one with `prof record`");
  }
  const Nanoseconds length = profile.end_time();
  bool has_any = false;
  for (const NamedSpan& span : spans) {
    if (span.end < start || span.start - start > length || profile.spans.size() >= kMostSpans) continue;
    profile.spans.push_back({span.start - start, span.end - start, span.name});
    has_any = true;
  }
  sort_spans(profile.spans);
  if (has_any) return;
  warnings.add(
      fmt::format("no span of --markers lies in the profile, which starts at {}; give nanoseconds of CLOCK_MONOTONIC, "
                  "from that run",
                  start));
}

void keep_during(Profile& profile, const std::vector<Pattern>& patterns, Warnings& warnings) {
  if (profile.spans.empty() || !profile.log)
    throw Error("--during has no spans to choose from", "give --markers FILE, or have the target map marker-PID.txt");
  sort_spans(profile.spans);
  std::vector<Interval> intervals;
  for (const NamedSpan& span : profile.spans) {
    if (std::ranges::none_of(patterns, [&](const Pattern& pattern) { return pattern.is_found_in(span.name); }))
      continue;
    if (intervals.empty() || intervals.back().end < span.start) intervals.push_back({span.start, span.end});
    intervals.back().end = std::max(intervals.back().end, span.end);
  }
  if (intervals.empty())
    warnings.add(fmt::format("--during matches no span; one of them is called '{}'", profile.spans.front().name));
  keep_intervals(profile, intervals);
}

}  // namespace prof
