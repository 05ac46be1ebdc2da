#include "core/source/perf/event_kinds.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/source/perf/perf_event.h"

namespace prof {
namespace {

constexpr std::array<EventKind, 6> kKinds = {{
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, "cpu", "nanoseconds"},
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "cycles", "count"},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "instructions", "count"},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, "cache-misses", "count"},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, "branch-misses", "count"},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, "faults", "count", 31},
}};

/// A refusal for want of permission says nothing about the event; it is explained when sampling starts.
bool is_missing(const EventKind& kind) {
  if (kind.type == PERF_TYPE_SOFTWARE) return false;
  perf_event_attr attributes = base_attributes(kind.type, kind.config);
  attributes.sample_period = 1'000'000;
  return !open_perf_event(attributes, 0, -1) && errno != EACCES && errno != EPERM && errno != ENOSYS;
}

}  // namespace

const EventKind kNoSamples{"dummy", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, "", "", 1};
const EventKind kTouchedPages{"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, "faults", "count", 31};

std::span<const EventKind> event_kinds() { return kKinds; }

const EventKind& find_event_kind(std::string_view name) {
  const auto* found = std::ranges::find(kKinds, name, &EventKind::name);
  if (found != kKinds.end() && !is_missing(*found)) return *found;
  std::string usable;
  for (const EventKind& kind : kKinds) {
    if (!is_missing(kind)) usable += fmt::format("{}{}", usable.empty() ? "" : ", ", kind.name);
  }
  throw Error(found == kKinds.end() ? fmt::format("there is no event '{}'", name)
                                    : fmt::format("this machine has no counter for '{}'", name),
              "give -e one that it has: " + usable);
}

}  // namespace prof
