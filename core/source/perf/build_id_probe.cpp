#include "core/source/perf/build_id_probe.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "core/source/perf/perf_event.h"
#include "core/source/perf/rings/ring_set.h"

namespace prof {

// One event that wants ids stands between two that do not, since the order in which they are told is the kernel's.
bool are_build_ids_harmless() {
  constexpr int kAnyCpu = -1;
  const std::optional<MappedRing> mapped = map_ring(kAnyCpu, page_size());
  if (!mapped) return false;
  std::vector<Descriptor> events;
  for (const bool wants_ids : {false, true, false}) {
    perf_event_attr attributes = base_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.disabled = 0;
    attributes.mmap = attributes.mmap2 = 1;
    attributes.build_id = wants_ids;
    const Descriptor& event = events.emplace_back(open_perf_event(attributes, 0, kAnyCpu));
    if (!event || ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, mapped->owner.get()) != 0) return false;
  }
  const Descriptor program(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
  void* code = mmap(nullptr, page_size(), PROT_READ | PROT_EXEC, MAP_PRIVATE, program.get(), 0);
  if (code == MAP_FAILED) return false;
  munmap(code, page_size());

  Ring ring = mapped->reader();
  ring.refresh();
  int records = 0;
  int with_id = 0;
  for (RecordView record; (record = ring.at(ring.tail())).size() > 0; ring.pop(record), ++records)
    with_id += (record.header().misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0 ? 1 : 0;
  return records == 3 && with_id == 1;
}

}  // namespace prof
