#include "core/source/perf/rings/ring_set.h"

#include "core/source/perf/perf_event.h"
#include "core/source/perf/rings/ring_plan.h"

namespace prof {
namespace {

/// None if they do not all fit. The first `halved` get half of `size`.
std::vector<MappedRing> try_rings(const Cpus& cpus, size_t size, size_t halved, bool has_census) {
  std::vector<MappedRing> rings;
  const auto add = [&](int cpu, size_t wanted, bool is_for_census) {
    std::optional<MappedRing> ring = map_ring(cpu, std::max(wanted, page_size()));
    if (!ring) return false;
    ring->is_for_census = is_for_census;
    ring->is_spare = cpus.spare.contains(cpu);
    rings.push_back(std::move(*ring));
    return true;
  };
  for (const int cpu : cpus.running) {
    if (!add(cpu, rings.size() < halved ? size / 2 : size, false)) return {};
  }
  for (const int cpu : cpus.spare) {
    if (!add(cpu, std::min(size, kUsualAllowance), false)) return {};
  }
  for (size_t index = 0, count = has_census ? rings.size() : 0; index < count; ++index) {
    if (!add(rings[index].cpu, census_ring_size(rings[index].size()), true)) return {};
  }
  return rings;
}

// The usual limits are an exact fit for rings of samples. Then a few of those make room for the census.
std::vector<MappedRing> largest_rings(const Cpus& cpus, size_t size, size_t smallest, bool has_census) {
  for (; size >= smallest; size /= 2) {
    for (const size_t halved : {size_t{0}, (cpus.running.size() + 7) / 8}) {
      if (std::vector<MappedRing> rings = try_rings(cpus, size, halved, has_census); !rings.empty()) return rings;
    }
  }
  return {};
}

}  // namespace

Ring MappedRing::reader() const {
  return {*reinterpret_cast<perf_event_mmap_page*>(memory.bytes().data()), memory.bytes().subspan(page_size())};
}

std::optional<MappedRing> map_ring(int cpu, size_t size) {
  perf_event_attr idle = base_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  idle.watermark = 1;
  idle.wakeup_watermark = static_cast<uint32_t>(size / 4);
  Descriptor owner = open_perf_event(idle, 0, cpu);
  if (!owner) throw explain_refusal(errno, 0);
  MappedRegion memory = MappedRegion::shared(owner.get(), page_size() + size);
  if (!memory) return std::nullopt;
  return MappedRing{cpu, std::move(owner), std::move(memory)};
}

// A CPU that is offline adds nothing to the allowance, and many such would leave too little for the others.
std::vector<MappedRing> map_rings(const Cpus& cpus, size_t preferred_size, bool has_census) {
  std::vector<MappedRing> rings;
  if (!cpus.spare.empty()) rings = largest_rings(cpus, preferred_size, kUsualAllowance / 2, has_census);
  if (rings.empty())
    rings = largest_rings({cpus.running}, preferred_size, std::max(kSmallestRing, page_size()), has_census);
  if (rings.empty())
    throw Error("no locked memory is left for the sample rings", "end other profilers, or raise `ulimit -l`");
  return rings;
}

std::vector<MappedRing> map_further_rings(const std::vector<MappedRing>& rings, size_t size, size_t smallest) {
  Cpus cpus;
  for (const MappedRing& ring : rings) (ring.is_spare ? cpus.spare : cpus.running).insert(ring.cpu);
  return largest_rings(cpus, size, smallest, false);
}

}  // namespace prof
