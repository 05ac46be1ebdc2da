// Adds profiles up.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// It keeps each function, location and stack once, so its memory follows what is distinct and not the count of
/// profiles.
class ProfileSum {
 public:
  enum class Samples : uint8_t { kAddedUp, kApart };

  explicit ProfileSum(Samples samples = Samples::kAddedUp) : samples_(samples) {}

  /// Only the values that all have are kept, and the times only if all have them. Throws Error, which speaks of `more`
  /// as "it", unless `value` is among those; if that is empty, each one's default must be.
  void add(Profile more, std::string_view value);
  Profile result() &&;

 private:
  struct Indexes {
    absl::flat_hash_map<std::tuple<std::string, std::string, uint64_t, uint64_t>, uint32_t> binaries;
    absl::flat_hash_map<std::tuple<std::string, std::string, std::string, uint32_t>, uint32_t> functions;
    absl::flat_hash_map<std::vector<uint64_t>, uint32_t> locations;
    absl::flat_hash_map<std::vector<std::tuple<std::string, std::string, int64_t, std::string>>, uint32_t> label_sets;
    absl::flat_hash_map<Thread, uint32_t> threads;
    absl::flat_hash_map<Waker, uint32_t> wakers;
    SampleIndex samples;
  };

  /// Makes `sum_` again, through the indexes.
  void index_afresh();
  std::vector<uint32_t> take_locations(Profile& more);
  void take_samples(Profile more, Nanoseconds shift);

  Samples samples_;
  size_t count_ = 0;
  Profile sum_;  ///< The log counts from its start, until result().
  Nanoseconds earliest_start_ = INT64_MAX;
  std::vector<double> magnitudes_;  ///< Of each value, to keep it from overflow.
  Indexes indexes_;
};

/// The part of that which concerns the runs. Only the labels that both have stay.
void merge_facts(RunFacts& sum, RunFacts more);

}  // namespace prof
