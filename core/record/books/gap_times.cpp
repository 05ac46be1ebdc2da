#include "core/record/books/gap_times.h"

#include <algorithm>

namespace prof {

void GapTimes::add(const Reading& reading) {
  constexpr size_t kMostReadings = 1 << 15;
  if (readings_.size() == kMostReadings) {
    for (size_t index = 0; index < kMostReadings / 2; ++index) readings_[index] = readings_[2 * index];
    readings_.resize(kMostReadings / 2);
    stride_ *= 2;
  }
  if (++offered_ % stride_ == 0) readings_.push_back(reading);
}

std::vector<GapTimes::Share> GapTimes::shares(int64_t weight, Nanoseconds since, const Reading& last) const {
  constexpr Nanoseconds kLongestPiece = 100 * kMillisecond;
  constexpr int64_t kMostPieces = 100;
  auto first = std::ranges::upper_bound(readings_, since, {}, &Reading::time);
  std::vector<Reading> span(first == readings_.begin() ? first : first - 1, readings_.end());
  span.push_back(last);
  // A thread that is part of the way to its next sample makes up for that later, so only what stays missing counts.
  std::vector<int64_t> missing(span.size());
  int64_t least = INT64_MAX;
  for (size_t index = span.size(); index-- > 0;)
    missing[index] = least = std::min(least, span[index].counted - span[index].sampled);
  const int64_t explained = missing.back() - missing.front();
  const auto rest = static_cast<double>(std::max<int64_t>(weight - explained, 0));
  const auto counted = static_cast<double>(std::max<int64_t>(last.counted - span.front().counted, 1));
  std::vector<Share> shares;
  for (size_t index = 1; index < span.size(); ++index) {
    const double passed = static_cast<double>(missing[index] - missing.front()) +
                          rest * static_cast<double>(span[index].counted - span.front().counted) / counted;
    const double before = shares.empty() ? 0 : shares.back().until;
    const double after = std::clamp(passed / (static_cast<double>(explained) + rest), 0.0, 1.0);
    // Where readings are far apart, one lump between them could be more than there was time for.
    const Nanoseconds length = span[index].time - span[index - 1].time;
    const int64_t pieces = std::clamp<int64_t>((length + kLongestPiece - 1) / kLongestPiece, 1, kMostPieces);
    for (int64_t piece = 1; piece <= pieces; ++piece) {
      shares.push_back({span[index - 1].time + length / pieces * piece - length / pieces / 2,
                        before + (after - before) * static_cast<double>(piece) / static_cast<double>(pieces)});
    }
  }
  if (shares.empty()) shares.push_back({last.time});
  shares.back().until = 1;
  return shares;
}

}  // namespace prof
