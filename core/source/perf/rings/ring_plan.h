// How large to make the rings and the stack snapshots.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace prof {

/// The most that the kernel copies.
constexpr uint32_t kLargestSnapshot = 65528;
constexpr size_t kSmallestRing = 64 << 10;
/// What any user may lock for each CPU, besides `ulimit -l`.
constexpr size_t kUsualAllowance = 512 << 10;
/// With less, a short delay of the reader loses samples.
constexpr size_t kComfortableRing = 2 << 20;

/// The size per CPU to try first, a power of two. If the kernel will not lock that much, it is halved until it will.
size_t preferred_ring_size(size_t cpus, int64_t samples_per_second, uint32_t snapshot);

/// Of the ring for a CPU's census, which then lasts for a minute, or for a thousand short processes.
constexpr size_t census_ring_size(size_t ring_size) { return ring_size / 32; }

/// A sample takes up its full snapshot size in the ring however little of it is used. The usual allowance holds enough
/// of the largest for a reader that is woken at every other one; a smaller ring needs smaller snapshots. A size that
/// the user asked for is cut only where the ring would otherwise lose nearly everything.
uint32_t snapshot_size_for(size_t ring_size, std::optional<uint32_t> requested);

}  // namespace prof
