#include "core/source/perf/records/record_decoder.h"

#include <sys/mman.h>

#include <bit>

#include "core/base/text.h"

namespace prof {
namespace {

// These keep sums and products far from overflow, whatever a record says.
int64_t bounded_count(uint64_t count) { return static_cast<int64_t>(std::min(count, uint64_t{1} << 26)); }
int64_t bounded_weight(uint64_t weight) { return static_cast<int64_t>(std::min(weight, uint64_t{1} << 34)); }

/// Some kernels mark a record as having a build id when another session's has one. It then has a device's major and
/// minor number where the id's length and its first four bytes would be. perf makes true ones, with any attributes.
bool has_device_for_build_id(ByteReader body) {
  constexpr uint32_t kUsualLength = 20;
  body.take(4 * kWord);
  const uint32_t major = body.u32();
  return major != kUsualLength && body.u32() < 1U << 20;
}

/// A chain has the kernel's addresses and then the program's, each after a marker of its context. The program's
/// may be any words at all, if it keeps no frame pointer.
void split_chain(Bytes chain, Bytes& kernel, Bytes& user) {
  Bytes* part = nullptr;
  for (size_t offset = 0, start = 0; offset + kWord <= chain.size(); offset += kWord) {
    const uint64_t word = ByteReader(chain, offset).u64();
    if (word >= PERF_CONTEXT_MAX && part != &user) {
      part = word == PERF_CONTEXT_KERNEL ? &kernel : word == PERF_CONTEXT_USER ? &user : nullptr;
      start = offset + kWord;
    } else if (part != nullptr) {
      *part = chain.subspan(start, offset + kWord - start);
    }
  }
}

}  // namespace

MappedFile read_mapped_file(ByteReader& body, perf_event_header header, uint64_t& generation) {
  body.u32();
  // Files are reached through the thread, whose /proc entry works even after the main thread has exited.
  MappedFile mapped{.pid = body.read<int32_t>()};
  mapped.range.start = {body.u64()};
  mapped.range.end = mapped.range.start + body.u64();
  mapped.offset = {body.u64()};
  if (header.type == PERF_RECORD_MMAP2) {
    const Bytes identity = body.take(24);
    body.u32();  // The protection.
    mapped.is_shared = (body.u32() & MAP_SHARED) != 0;
    if ((header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
      mapped.build_id = to_hex(slice(identity, 4, ByteReader(identity).u8()));
    } else {
      mapped.inode = ByteReader(identity, 8).u64();
      generation = ByteReader(identity, 16).u64();
    }
  }
  mapped.path = body.c_string();
  return mapped;
}

RecordDecoder::RecordDecoder(const perf_event_attr& attributes, ModuleTable& modules, Amend amend)
    : attributes_(attributes),
      layout_(attributes),
      register_bytes_(kWord * static_cast<size_t>(std::popcount(attributes.sample_regs_user))),
      weight_(attributes.freq != 0 ? 1 : bounded_weight(attributes.sample_period)),
      modules_(modules),
      amend_(std::move(amend)) {}

size_t RecordDecoder::past_counters(const RecordView& record, size_t offset) const {
  if (!has(PERF_SAMPLE_READ)) return offset;
  const auto count = [&](uint64_t fields) {
    return static_cast<size_t>(std::popcount(attributes_.read_format & fields));
  };
  const size_t times = count(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
  const size_t each = 1 + count(PERF_FORMAT_ID | kFormatLost);
  const size_t words =
      count(PERF_FORMAT_GROUP) == 0 ? each : 1 + each * std::min(record.word_at(offset), record.size());
  return offset + (times + words) * kWord;
}

size_t RecordDecoder::past_traces(const RecordView& record, size_t offset) const {
  constexpr uint64_t kBranchCounters = 1 << 19;  // PERF_SAMPLE_BRANCH_COUNTERS, which older headers lack.
  if (has(PERF_SAMPLE_RAW)) offset += sizeof(uint32_t) + (record.word_at(offset) & UINT32_MAX);
  if (!has(PERF_SAMPLE_BRANCH_STACK)) return offset;
  const size_t each = (attributes_.branch_sample_type & kBranchCounters) != 0 ? 4 : 3;
  const size_t before = (attributes_.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0 ? 2 : 1;
  return offset + (before + each * std::min(record.word_at(offset), record.size())) * kWord;
}

std::optional<SampleEvent> RecordDecoder::decode_sample(const RecordView& record, const RecordOrigin& origin) {
  size_t offset = layout_.period_offset();
  const auto next_word = [&] { return record.word_at(std::exchange(offset, offset + kWord)); };
  const auto next_bytes = [&](size_t size, std::vector<uint8_t>& spare) {
    return record.bytes(std::exchange(offset, offset + size), size, spare);
  };
  if (has(PERF_SAMPLE_PERIOD)) weight_ = bounded_weight(next_word());
  SampleEvent sample{.pid = origin.pid, .tid = origin.tid, .weight = weight_};
  sample.in_kernel = (record.header().misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
  offset = past_counters(record, offset);
  Bytes chain;
  if (has(PERF_SAMPLE_CALLCHAIN))
    split_chain(next_bytes(std::min(next_word(), record.size()) * kWord, spare_frames_), sample.kernel_frames, chain);
  if (Bytes& own = sample.in_kernel ? sample.kernel_frames : chain; own.empty() && layout_.pc_offset() != 0)
    own = record.bytes(layout_.pc_offset(), kWord, spare_frames_);
  offset = past_traces(record, offset);
  if (!has(PERF_SAMPLE_REGS_USER) || !has(PERF_SAMPLE_STACK_USER)) {
    sample.user = KernelChain{chain, has(PERF_SAMPLE_CALLCHAIN) && attributes_.exclude_callchain_user == 0};
    return offset <= record.size() ? std::optional(sample) : std::nullopt;
  }
  const uint64_t abi = next_word();
  if (abi > PERF_SAMPLE_REGS_ABI_64) return std::nullopt;  // More registers follow, of a size that is not known.
  Snapshot snapshot{
      .register_mask = attributes_.sample_regs_user, .chain = chain, .is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32};
  if (abi != PERF_SAMPLE_REGS_ABI_NONE) snapshot.registers = next_bytes(register_bytes_, spare_registers_);
  if (const size_t room = std::min(next_word(), record.size()); room > 0) {
    const size_t valid = std::min(room, record.word_at(offset + room));
    snapshot.stack = record.bytes(offset, valid, spare_body_);
    snapshot.is_full = valid == room;
    offset += room + kWord;
  }
  if (abi != PERF_SAMPLE_REGS_ABI_NONE) sample.user = snapshot;
  if (attributes_.sample_type == (kOwnSampleType | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_DATA_PAGE_SIZE))
    sample.page_bits = static_cast<uint8_t>(std::countr_zero(next_word()) % 32);
  return offset <= record.size() ? std::optional(sample) : std::nullopt;
}

std::optional<MapEvent> RecordDecoder::decode_mapping(ByteReader body, perf_event_header header, Nanoseconds time) {
  const auto pid = ByteReader(body).read<int32_t>();
  if (attributes_.build_id == 0 && has_device_for_build_id(body))
    header.misc &= static_cast<uint16_t>(~PERF_RECORD_MISC_MMAP_BUILD_ID);
  uint64_t generation = 0;
  MappedFile mapped = read_mapped_file(body, header, generation);
  if (!body.ok()) return std::nullopt;
  if (amend_) amend_(mapped, generation, time);
  MapEvent event{pid, resolve_mapping(mapped, modules_)};
  if (event.mapping.elf() == nullptr && mapped.inode != 0)
    event.marker = std::make_shared<MappedFile>(std::move(mapped));
  return event;
}

bool RecordDecoder::is_clock() const {
  return attributes_.type == PERF_TYPE_SOFTWARE && attributes_.config <= PERF_COUNT_SW_TASK_CLOCK;
}

// The kernel lifts a throttle at its next tick, or when the thread next gets a CPU. After longer than any tick, the
// thread has slept for an unknown part of the time.
std::optional<LossEvent> RecordDecoder::decode_throttle(ByteReader body, bool is_start, const RecordOrigin& origin) {
  constexpr Nanoseconds kLongestTick = 11 * kMillisecond;
  constexpr size_t kMostThrottles = 1 << 16;
  const auto [time, id, stream] = body.read<std::array<uint64_t, 3>>();
  if (throttles_.size() > kMostThrottles) throttles_.clear();
  if (is_start) throttles_[stream] = origin;
  const auto start = is_start ? decltype(throttles_)::node_type{} : throttles_.extract(stream);
  const Nanoseconds length = start ? origin.time - start.mapped().time : 0;
  if (length <= 0 || length > kLongestTick) return std::nullopt;
  throttled_ += length;
  if (!is_clock() || weight_ <= 1) return std::nullopt;
  const int64_t count = (throttle_remainder_ += length) / weight_;
  throttle_remainder_ %= weight_;
  return LossEvent{start.mapped().pid, start.mapped().tid, count, count * weight_};
}

// The count takes in mappings and switches. A thread cannot have run for longer than the time since its last sample;
// failing that, since it began, or the recording did.
LossEvent RecordDecoder::decode_loss(int64_t records, const RecordOrigin& origin) {
  if (is_clock() && weight_ > 0 && first_sample_) {
    Nanoseconds& last = weighed_until_.try_emplace(origin.tid, *first_sample_).first->second;
    records = std::clamp<int64_t>((origin.time - std::exchange(last, origin.time)) / weight_, 0, records);
  }
  return {origin.pid, origin.tid, records, records * weight_, true};
}

std::optional<Event> RecordDecoder::decode(const RecordView& record) {
  const perf_event_header header = record.header();
  const RecordOrigin origin = origin_of(record);
  const auto stamped = [&](auto what) { return std::optional(Event{origin.time, std::move(what)}); };
  constexpr size_t kMostThreads = 1 << 16;
  if (weighed_until_.size() > kMostThreads) weighed_until_.clear();
  if (header.type == PERF_RECORD_SAMPLE) {
    if (!first_sample_) first_sample_ = origin.time;
    weighed_until_[origin.tid] = origin.time;
    const std::optional<SampleEvent> sample = decode_sample(record, origin);
    return sample ? stamped(*sample) : std::nullopt;
  }
  if (record.size() < kWord + layout_.trailer_size()) return std::nullopt;
  ByteReader body(record.bytes(kWord, record.size() - kWord - layout_.trailer_size(), spare_body_));
  switch (header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2: {
      const std::optional<MapEvent> mapping = decode_mapping(body, header, origin.time);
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
      // Those that perf makes up for threads that were there before it have no time.
      if (header.type == PERF_RECORD_FORK && origin.time > 0) weighed_until_[tid] = origin.time;
      return header.type == PERF_RECORD_EXIT ? stamped(ExitEvent{pid, tid})
                                             : stamped(ForkEvent{pid, tid, parent_pid, parent_tid});
    }
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
      return stamped(SwitchEvent{origin.pid, origin.tid, (header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0,
                                 (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0});
    case PERF_RECORD_LOST: {
      body.u64();  // The event's id.
      return stamped(decode_loss(bounded_count(body.u64()), origin));
    }
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE: {
      const std::optional<LossEvent> loss = decode_throttle(body, header.type == PERF_RECORD_THROTTLE, origin);
      return loss ? stamped(*loss) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

}  // namespace prof
