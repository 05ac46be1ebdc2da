#include "core/source/perf_data/header.h"

#include <sys/utsname.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace prof {
namespace {

enum Feature : uint8_t {
  kBuildIds = 2,
  kKernelRelease = 4,
  kMachine = 6,
  kCommand = 11,
  kEventNames = 12,
  kSampleTimes = 21,
  kFolderForm = 24,
};

std::string read_text(ByteReader& reader) { return std::string(text_at(reader.take(reader.u32()), 0)); }

}  // namespace

bool PerfDataHeader::may_be_of_this_boot() const {
  utsname here{};
  uname(&here);
  return (cpu().empty() || cpu() == here.machine) && (kernel_release.empty() || kernel_release == here.release) &&
         (file_times.last == 0 || file_times.last > now(CLOCK_REALTIME) - now(CLOCK_BOOTTIME));
}

bool PerfDataHeader::is_monotonic() const {
  // The kernel has events that share a ring share their clock.
  return !events.empty() && events[0].attributes.use_clockid != 0 && events[0].attributes.clockid == CLOCK_MONOTONIC;
}

std::string PerfDataHeader::cpu() const {
  constexpr uint64_t kArm64ProgramCounter = uint64_t{1} << 32;
  if (!machine.empty()) return machine;
  for (const Event& event : events) {
    if (const uint64_t registers = event.attributes.sample_regs_user; registers != 0)
      return (registers & kArm64ProgramCounter) != 0 ? "aarch64" : "x86_64";
  }
  return "";
}

void PerfDataHeader::Event::require_known_form() const {
  constexpr uint64_t kKnownSampleFields = (1 << 25) - 1;  // Up to PERF_SAMPLE_WEIGHT_STRUCT.
  constexpr uint64_t kKnownReadFields = (1 << 5) - 1;     // Up to PERF_FORMAT_LOST.
  constexpr uint64_t kDefersChains = uint64_t{1} << 38;   // Among the flags, which follow the read format.
  const Bytes bytes(reinterpret_cast<const uint8_t*>(&attributes), sizeof attributes);
  const uint64_t flags = ByteReader(bytes, offsetof(perf_event_attr, read_format) + sizeof(uint64_t)).u64();
  if ((flags & kDefersChains) != 0 && (attributes.sample_type & PERF_SAMPLE_STACK_USER) == 0) {
    throw Error("its call chains are deferred, and prof cannot join them to their samples",
                "record without `defer` in --call-graph, or give prof the output of `perf script`");
  }
  const uint64_t read_fields = (attributes.sample_type & PERF_SAMPLE_READ) != 0 ? attributes.read_format : 0;
  if (has_later_fields || (attributes.sample_type & ~kKnownSampleFields) != 0 ||
      (read_fields & ~kKnownReadFields) != 0) {
    throw Error("its samples have fields that are newer than this prof",
                "record with no more than --call-graph, or give prof the output of `perf script`");
  }
}

void PerfDataHeader::add_event(Bytes attributes, Bytes ids) {
  constexpr size_t kMostEvents = 65'536;
  if (attributes.size() < PERF_ATTR_SIZE_VER0) return;
  if (events.size() == kMostEvents) throw Error("it has more than 65,536 events", "record fewer");
  Event& event = events.emplace_back();
  std::memcpy(&event.attributes, attributes.data(), std::min(attributes.size(), sizeof event.attributes));
  constexpr size_t kKnownSize = 144;  // Up to config4.
  event.has_later_fields = std::ranges::any_of(slice(attributes, kKnownSize), [](uint8_t byte) { return byte != 0; });
  for (ByteReader reader(ids); reader.remaining() >= sizeof(uint64_t);) event.ids.push_back(reader.u64());
}

void PerfDataHeader::add_build_id(Bytes record) {
  constexpr uint16_t kStatesSize = 1 << 15;
  constexpr size_t kLongestId = 20;
  ByteReader reader(record);
  const uint16_t misc = reader.read<perf_event_header>().misc;
  reader.u32();  // Which guest it is in.
  const Bytes id = reader.take(kLongestId + 4);
  const std::string_view path = reader.c_string();
  const int mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
  if (!reader.ok() || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER) return;
  const size_t size = (misc & kStatesSize) != 0 ? std::min<size_t>(id[kLongestId], kLongestId) : kLongestId;
  Listing& listing = files[std::string(path)];
  const std::string text = to_hex(id.first(size));
  listing.build_id = ++listing.count == 1 || listing.build_id == text ? text : "";
}

void PerfDataHeader::add_feature(uint64_t number, Bytes content) {
  ByteReader reader(content);
  switch (number) {
    case kBuildIds:
      while (reader.remaining() > 0) {
        const size_t size = ByteReader(content, reader.offset()).read<perf_event_header>().size;
        add_build_id(reader.take(std::max(size, sizeof(perf_event_header))));
      }
      break;
    case kKernelRelease: kernel_release = read_text(reader); break;
    case kMachine: machine = read_text(reader); break;
    case kCommand:
      command.clear();
      for (uint32_t left = std::min(reader.u32(), 1U << 16); left > 0 && reader.remaining() > 0; --left)
        command.push_back(read_text(reader));
      break;
    case kEventNames: {
      const auto [count, attributes_size] = reader.read<std::array<uint32_t, 2>>();
      for (size_t index = 0; index < std::min<size_t>(count, events.size()) && reader.ok(); ++index) {
        reader.take(attributes_size);
        const uint64_t ids = reader.u32();
        events[index].name = printable(read_text(reader));
        reader.take(ids * sizeof(uint64_t));
      }
      break;
    }
    case kSampleTimes:
      samples.first = static_cast<Nanoseconds>(reader.u64() & INT64_MAX / 4);
      samples.last = static_cast<Nanoseconds>(reader.u64() & INT64_MAX / 4);
      break;
    case kFolderForm: throw Error("its samples are in other files, one for each thread", "record without --threads");
    default: break;
  }
}

}  // namespace prof
