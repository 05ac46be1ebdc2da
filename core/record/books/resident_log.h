// The resident memory of a heap profile's processes over time, in bounded room.
#pragma once

#include "core/profile/heap_facts.h"
#include "core/source/events.h"

namespace prof {

class ResidentLog {
 public:
  explicit ResidentLog(Nanoseconds start) : start_(start) {}

  /// `live` is what the samples say at that time.
  void add(const ResidentEvent& reading, Nanoseconds time, int64_t live);
  /// For facts that have their timeline.
  void describe(HeapFacts& facts) const;

 private:
  Nanoseconds start_;
  std::vector<std::pair<Nanoseconds, int64_t>> readings_;
  Nanoseconds spacing_ = 0;  ///< Readings that are closer than this are one, with the most that any had.
  HeapFacts::Residence widest_gap_;
};

}  // namespace prof
