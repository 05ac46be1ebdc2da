// pprof, which is prof's stored format. prof-formats(5) describes what prof adds to it.
#pragma once

#include <set>

#include "core/profile/profile.h"
#include "core/profile/view/view.h"

namespace prof {

/// Raised when a stored profile changes in a way that an older reader would misread.
constexpr int kFormatVersion = 2;

/// The largest profile that is read, after unpacking.
constexpr size_t kLargestProfile = size_t{512} << 20;

/// Whether prof itself gives samples a label of that name.
bool is_own_label(std::string_view key);

/// Gzipped.
std::string write_pprof(const Profile& profile);

/// A file that is made part by part, each a gzip member of its own, so that a new part costs only its own size.
/// A part refers to the binaries, functions and locations of those before it.
class GrowingPprof {
 public:
  /// How much of each table the parts so far have filled.
  struct Filled {
    size_t strings = 0;
    size_t binaries = 0;
    size_t functions = 0;
    size_t locations = 0;
    std::set<std::string> with_symbols;
  };

  /// By a hash of its kind and content, the id of each entry of those tables.
  struct Ids {
    absl::flat_hash_map<uint64_t, uint32_t> sealed;
    absl::flat_hash_map<uint64_t, uint32_t> others;
  };

  /// `part` has the samples that are new, and the facts of the whole.
  void add(const Profile& part);
  /// The parts so far stay for good.
  void seal();
  /// Drops all the others.
  void start_afresh();
  void write(const ByteSink& out) const;
  bool has_sealed_parts() const { return !sealed_.empty(); }
  /// Whether the later of those others outweigh the first. Each repeats stacks, so it is then time to start
  /// afresh.
  bool is_outgrown() const { return parts_.size() > 2 * first_size_; }

 private:
  std::vector<std::string> sealed_;
  Filled filled_by_sealed_;
  Ids ids_;
  Filled filled_;
  std::string parts_;
  std::string header_;  ///< It comes last, and each new part replaces it.
  size_t first_size_ = 0;
};

/// Gzipped or not. Throws Error, with a cause that speaks of the input as "it".
Profile read_pprof(std::string_view bytes);

}  // namespace prof
