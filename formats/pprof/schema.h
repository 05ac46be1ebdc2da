// The field numbers of pprof's profile.proto, and the names of prof's labels.
#pragma once

#include <cstdint>
#include <string_view>

namespace prof::pprof {

enum class ProfileField : uint32_t {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kString = 6,
  kTime = 9,
  kDuration = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kComment = 13,
  kDefaultType = 14,
  // The rest are prof's own.
  kTimes = 1000,
  kSpans = 1001,
};
enum class ValueTypeField : uint32_t { kType = 1, kUnit = 2 };
enum class SampleField : uint32_t { kLocation = 1, kValue = 2, kLabel = 3, kWaker = 1000, kHeapPoints = 1001 };
enum class LabelField : uint32_t { kKey = 1, kText = 2, kNumber = 3, kUnit = 4 };
enum class MappingField : uint32_t {
  kId = 1,
  kStart = 2,
  kLimit = 3,
  kFileOffset = 4,
  kPath = 5,
  kBuildId = 6,
  kHasFunctions = 7,
  kHasFiles = 8,
  kHasLines = 9,
  kHasInlines = 10,
};
enum class LocationField : uint32_t { kId = 1, kMapping = 2, kAddress = 3, kLine = 4 };
enum class LineField : uint32_t { kFunction = 1, kNumber = 2 };
enum class FunctionField : uint32_t { kId = 1, kName = 2, kSystemName = 3, kFile = 4, kStartLine = 5 };
enum class TimesField : uint32_t { kSampleCount = 1, kStep = 2, kTime = 3, kRow = 4, kKind = 5, kWeight = 6 };

constexpr std::string_view kProcessLabel = "process";
constexpr std::string_view kPidLabel = "pid";
constexpr std::string_view kThreadLabel = "thread";
constexpr std::string_view kFullThreadLabel = "thread_full_name";
constexpr std::string_view kTidLabel = "tid";
constexpr std::string_view kWalkLabel = "walk";
constexpr std::string_view kStitchLabel = "stitched";
constexpr std::string_view kSeamLabel = "seam";

}  // namespace prof::pprof
