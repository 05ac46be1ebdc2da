#include "core/perf/record_decoder.h"

#include <bit>

#include "core/base/text.h"

namespace prof {
namespace {

constexpr size_t kWord = sizeof(uint64_t);
constexpr size_t kOriginSize = 3 * kWord;
/// Keeps sums of weights and counts far from overflow, whatever a record says.
constexpr uint64_t kLargestCount = uint64_t{1} << 31;

int64_t bounded(uint64_t count) { return static_cast<int64_t>(std::min(count, kLargestCount)); }

}  // namespace

RecordDecoder::RecordDecoder(const perf_event_attr& attributes, ModuleTable& modules)
    : sample_type_(attributes.sample_type),
      register_bytes_(kWord * static_cast<size_t>(std::popcount(attributes.sample_regs_user))),
      weight_(attributes.freq != 0 ? 1 : bounded(attributes.sample_period)),
      modules_(modules) {}

RecordOrigin RecordDecoder::origin_of(const RecordView& record) {
  // A sample starts with these fields; every other record ends with them.
  const size_t offset = record.header().type == PERF_RECORD_SAMPLE ? kWord : record.size() - kOriginSize;
  if (record.size() < kWord + kOriginSize) return {};
  const uint64_t ids = record.word_at(offset);
  return {static_cast<int32_t>(ids), static_cast<int32_t>(ids >> 32),
          static_cast<Nanoseconds>(record.word_at(offset + kWord)), record.word_at(offset + 2 * kWord)};
}

std::optional<SampleEvent> RecordDecoder::decode_sample(const RecordView& record, const RecordOrigin& origin) {
  size_t offset = kWord + kOriginSize;
  const auto next_word = [&] { return record.word_at(std::exchange(offset, offset + kWord)); };
  const auto next_bytes = [&](size_t size, std::vector<uint8_t>& spare) {
    return record.bytes(std::exchange(offset, offset + size), size, spare);
  };
  if ((sample_type_ & PERF_SAMPLE_PERIOD) != 0) weight_ = bounded(next_word());
  SampleEvent sample{.pid = origin.pid, .tid = origin.tid, .weight = weight_};
  sample.in_kernel = (record.header().misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
  if ((sample_type_ & PERF_SAMPLE_CALLCHAIN) != 0) {
    sample.kernel_frames = next_bytes(std::min(next_word(), record.size()) * kWord, spare_frames_);
    // The chain starts with a marker of its context.
    if (ByteReader(sample.kernel_frames).u64() >= PERF_CONTEXT_MAX)
      sample.kernel_frames = slice(sample.kernel_frames, kWord);
  }
  if (const uint64_t abi = next_word(); abi != PERF_SAMPLE_REGS_ABI_NONE) {
    sample.abi = abi == PERF_SAMPLE_REGS_ABI_32 ? SampleEvent::Abi::k32Bit : SampleEvent::Abi::k64Bit;
    sample.registers = next_bytes(register_bytes_, spare_registers_);
  }
  if (const size_t room = std::min(next_word(), record.size()); room > 0) {
    const size_t valid = std::min(room, record.word_at(offset + room));
    sample.stack = record.bytes(offset, valid, spare_body_);
    sample.stack_is_full = valid == room;
    offset += room + kWord;
  }
  return offset <= record.size() ? std::optional(sample) : std::nullopt;
}

std::optional<MapEvent> RecordDecoder::decode_mapping(ByteReader body, uint16_t misc) {
  const auto pid = body.read<int32_t>();
  // Files are reached through the thread, whose /proc entry works even after the main thread has exited.
  MappedFile mapped{.pid = body.read<int32_t>()};
  mapped.range.start = {body.u64()};
  mapped.range.end = mapped.range.start + body.u64();
  mapped.offset = {body.u64()};
  const Bytes identity = body.take(24);
  body.take(8);  // Protection and flags.
  mapped.path = body.c_string();
  if (!body.ok()) return std::nullopt;
  if ((misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
    mapped.build_id = to_hex(slice(identity, 4, identity[0]));
  } else {
    mapped.inode = ByteReader(identity, 8).u64();
  }
  MapEvent event{pid, resolve_mapping(mapped, modules_)};
  if (event.mapping.elf() == nullptr && mapped.inode != 0)
    event.marker = std::make_shared<MappedFile>(std::move(mapped));
  return event;
}

std::optional<Event> RecordDecoder::decode(const RecordView& record) {
  const perf_event_header header = record.header();
  const RecordOrigin origin = origin_of(record);
  const auto stamped = [&](auto what) { return std::optional(Event{origin.time, std::move(what)}); };
  if (header.type == PERF_RECORD_SAMPLE) {
    const std::optional<SampleEvent> sample = decode_sample(record, origin);
    return sample ? stamped(*sample) : std::nullopt;
  }
  if (record.size() < kWord + kOriginSize) return std::nullopt;
  ByteReader body(record.bytes(kWord, record.size() - kWord - kOriginSize, spare_body_));
  switch (header.type) {
    case PERF_RECORD_MMAP2: {
      const std::optional<MapEvent> mapping = decode_mapping(body, header.misc);
      return mapping ? stamped(*mapping) : std::nullopt;
    }
    case PERF_RECORD_COMM: {
      NameEvent name{body.read<int32_t>(), body.read<int32_t>(), std::string(body.c_string()),
                     (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0};
      return body.ok() ? stamped(std::move(name)) : std::nullopt;
    }
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
      const auto [pid, parent_pid, tid, parent_tid] = body.read<std::array<int32_t, 4>>();
      if (!body.ok()) return std::nullopt;
      return header.type == PERF_RECORD_EXIT ? stamped(ExitEvent{pid, tid})
                                             : stamped(ForkEvent{pid, tid, parent_pid, parent_tid});
    }
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
      return stamped(SwitchEvent{origin.pid, origin.tid, (header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0,
                                 (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0});
    case PERF_RECORD_LOST: {
      body.u64();  // The event's id.
      const int64_t count = bounded(body.u64());
      return stamped(LossEvent{origin.pid, count, count * weight_, true});
    }
    default: return std::nullopt;
  }
}

}  // namespace prof
