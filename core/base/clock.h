// Time as the kernel stamps it on samples.
#pragma once

#include <cstdint>
#include <ctime>

namespace prof {

/// A duration, or a moment on CLOCK_MONOTONIC.
using Nanoseconds = int64_t;

constexpr Nanoseconds kMicrosecond = 1'000;
constexpr Nanoseconds kMillisecond = 1'000'000;
constexpr Nanoseconds kSecond = 1'000'000'000;

inline Nanoseconds now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

inline Nanoseconds from_timespec(const timespec& time) { return time.tv_sec * kSecond + time.tv_nsec; }
inline timespec to_timespec(Nanoseconds time) { return {time / kSecond, time % kSecond}; }
inline double to_seconds(Nanoseconds time) { return static_cast<double>(time) / kSecond; }

}  // namespace prof
