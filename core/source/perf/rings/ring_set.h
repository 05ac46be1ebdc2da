// The rings of a recording: for each CPU, as large as the user's locked memory allows.
#pragma once

#include <vector>

#include "core/base/descriptor.h"
#include "core/base/mapped_region.h"
#include "core/source/perf/cpus.h"
#include "core/source/perf/rings/ring.h"

namespace prof {

/// Each ring belongs to an idle event on prof itself, so that it outlasts any thread of the target.
struct MappedRing {
  int cpu = 0;
  Descriptor owner;
  MappedRegion memory;
  bool is_for_census = false;
  bool is_spare = false;  ///< As its CPU is.

  size_t size() const { return memory.bytes().size() - page_size(); }
  Ring reader() const;
};

/// `size` is a power of two. Empty if that much cannot be locked; throws Error for any other failure.
std::optional<MappedRing> map_ring(int cpu, size_t size);

/// Each CPU's ring of samples, and then, if wanted, each one's ring for the census. Throws Error.
std::vector<MappedRing> map_rings(const Cpus& cpus, size_t preferred_size, bool has_census);

/// One more for each CPU that `rings` are of, as large as can be locked up to `size`. None unless all can be had.
std::vector<MappedRing> map_further_rings(const std::vector<MappedRing>& rings, size_t size, size_t smallest);

}  // namespace prof
