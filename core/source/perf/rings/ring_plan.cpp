#include "core/source/perf/rings/ring_plan.h"

#include <algorithm>
#include <bit>

namespace prof {

size_t preferred_ring_size(size_t cpus, int64_t samples_per_second, uint32_t snapshot) {
  constexpr size_t kLargestRing = 64 << 20;
  constexpr size_t kAllRings = 256 << 20;
  // Enough to ride out 120 ms in which the reader is not run. More would cost every recording: the kernel clears it
  // all.
  const size_t samples = std::max<size_t>(32, static_cast<size_t>(samples_per_second) * 12 / 100);
  const size_t wanted = std::bit_ceil(samples * (snapshot + size_t{512}));
  return std::max(std::min({wanted, kLargestRing, std::bit_floor(kAllRings / cpus)}), kUsualAllowance);
}

uint32_t snapshot_size_for(size_t ring_size, std::optional<uint32_t> requested) {
  const size_t fewest_samples = requested ? 4 : 8;
  return static_cast<uint32_t>(std::min<size_t>(requested.value_or(kLargestSnapshot), ring_size / fewest_samples)) &
         ~7U;
}

}  // namespace prof
