#include "core/source/perf_data/replay.h"

#include <fmt/format.h>

#include "core/source/perf/event_kinds.h"

namespace prof {
namespace {

bool is_software(const perf_event_attr& attributes, uint64_t config) {
  return attributes.type == PERF_TYPE_SOFTWARE && attributes.config == config;
}

// A CPU with two kinds of core has each hardware event twice, with the kind in the upper half of the number.
uint64_t config_of(const perf_event_attr& attributes) {
  return attributes.type == PERF_TYPE_HARDWARE ? attributes.config & UINT32_MAX : attributes.config;
}

Replay::Subject describe(const PerfDataHeader::Event& event) {
  const perf_event_attr& attributes = event.attributes;
  const uint64_t config = is_software(attributes, PERF_COUNT_SW_TASK_CLOCK) ? 0 : config_of(attributes);
  for (const EventKind& kind : event_kinds()) {
    if (kind.type == attributes.type && kind.config == config)
      return {attributes, std::string(kind.name), std::string(kind.value_name), std::string(kind.unit)};
  }
  const std::string name = event.name.empty() ? fmt::format("event-{}-{}", attributes.type, config) : event.name;
  return {attributes, name, name, "count"};
}

}  // namespace

Replay::Replay(RecordReader& reader, ModuleTable& modules, std::string_view wanted) : reader_(reader) {
  const std::vector<PerfDataHeader::Event>& events = reader.header().events;
  auto chosen = std::ranges::find(events, wanted, [](const auto& event) { return describe(event).value_name; });
  is_choice_open_ = chosen == events.end();
  if (chosen == events.end()) {  // perf adds a dummy event to be told of mappings.
    chosen = std::find_if(events.begin(), std::prev(events.end()),
                          [](const auto& event) { return !is_software(event.attributes, PERF_COUNT_SW_DUMMY); });
  }
  const auto amend = [this](MappedFile& mapped, uint64_t generation, Nanoseconds time) {
    files_.amend(mapped, generation, time);
  };
  for (const PerfDataHeader::Event& event : events) {
    for (const uint64_t id : event.ids) channel_of_id_[id] = channels_.size();
    channels_.push_back({RecordDecoder(event.attributes, modules, amend), describe(event)});
  }
  choose(describe(*chosen));
  if (is_choice_open_ && channels_.size() > 1 && reader.can_be_read_again()) choose_first_with_samples();
}

void Replay::choose(const Subject& subject) {
  subject_ = subject;
  for (Channel& channel : channels_) {
    // cpu-clock and task-clock have one name, and each counts all the time.
    channel.is_subject = channel.event.value_name == subject.value_name &&
                         config_of(channel.event.attributes) == config_of(subject.attributes);
    if (channel.is_subject)
      reader_.header().events[static_cast<size_t>(&channel - channels_.data())].require_known_form();
  }
}

void Replay::choose_first_with_samples() {
  is_choice_open_ = false;
  const Channel* first = nullptr;
  RecordReader reader = reader_.again();
  for (HeldRecord record = reader.next(); !record.bytes.empty(); record = reader.next()) {
    const RecordView view(record.bytes);
    if (view.header().type != PERF_RECORD_SAMPLE) continue;
    const Channel& channel = channel_of(view);
    if (channel.is_subject) return;
    if (first == nullptr || &channel < first) first = &channel;
    reader.release_before(record.bytes);
  }
  if (first != nullptr) choose(first->event);
}

// perf gives all events their id at the same place. The records that it makes up itself have none.
Replay::Channel& Replay::channel_of(const RecordView& record) {
  if (channels_.size() == 1) return channels_.front();
  const auto found = channel_of_id_.find(channels_.front().decoder.origin_of(record).event_id);
  return channels_[found == channel_of_id_.end() ? 0 : found->second];
}

PerfDataHeader::Span Replay::scan_times() {
  PerfDataHeader::Span span{INT64_MAX, 0};
  RecordReader reader = reader_.again();
  for (HeldRecord record = reader.next(); !record.bytes.empty(); record = reader.next()) {
    const RecordView view(record.bytes);
    if (view.header().type != PERF_RECORD_SAMPLE) continue;
    const Nanoseconds time = channel_of(view).decoder.origin_of(view).time;
    span = {std::min(span.first, time), std::max(span.last, time)};
    reader.release_before(record.bytes);
  }
  return span;
}

void Replay::note_kernel(Bytes record) {
  constexpr std::string_view kKernel = "[kernel.kallsyms]";
  ByteReader reader(record);
  const auto header = reader.read<perf_event_header>();
  uint64_t generation = 0;
  const MappedFile mapped = read_mapped_file(reader, header, generation);
  if (!mapped.path.starts_with(kKernel)) return;
  findings_.kernel_anchor = mapped.path.substr(kKernel.size());
  findings_.kernel_anchor_address = mapped.offset.value;
  const auto listed = reader_.header().files.find(kKernel);
  findings_.kernel_build_id = listed != reader_.header().files.end() ? listed->second.build_id : mapped.build_id;
}

void Replay::hold(HeldRecord record) {
  const RecordView view(record.bytes);
  const perf_event_header header = view.header();
  const int mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
  const bool is_mapping = header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2;
  if (is_mapping && mode == PERF_RECORD_MISC_KERNEL) return note_kernel(record.bytes);
  if (is_mapping && (mode != PERF_RECORD_MISC_USER || (header.misc & PERF_RECORD_MISC_MMAP_DATA) != 0)) return;
  // perf makes these up for threads that were there before it, which do not have their parent's mappings.
  if (header.type == PERF_RECORD_FORK && (header.misc & PERF_RECORD_MISC_FORK_EXEC) != 0) return;
  Channel& channel = channel_of(view);
  if (header.type == PERF_RECORD_SAMPLE) {
    channel.has_samples = true;
    is_choice_open_ &= !channel.is_subject;
    if (!channel.is_subject && !is_choice_open_) return;
  }
  const Nanoseconds time = channel.decoder.origin_of(view).time;
  latest_ = std::max(latest_, time);
  pending_bytes_ += sizeof(Pending) + (record.owner ? record.bytes.size() : 0);
  pending_.push_back({time, &channel, std::move(record)});
}

void Replay::decode(const Pending& pending) {
  const RecordView view(pending.record.bytes);
  if (view.header().type == PERF_RECORD_SAMPLE && !pending.channel->is_subject) return;
  std::optional<Event> event = pending.channel->decoder.decode(view);
  if (!event) {
    findings_.malformed_samples += view.header().type == PERF_RECORD_SAMPLE ? 1 : 0;
    return;
  }
  if (view.header().type == PERF_RECORD_UNTHROTTLE && !pending.channel->is_subject) return;
  if (const auto* sample = std::get_if<SampleEvent>(&event->what)) {
    if (sample->pid == 0 && sample->in_kernel) return;  // An idle CPU.
    if (findings_.first_sample == 0) findings_.first_sample = event->time;
    findings_.last_sample = event->time;
  }
  batch_.push_back(std::move(*event));
}

void Replay::flush(Nanoseconds until, Take take) {
  constexpr size_t kBatchSize = 64;
  if (pending_.empty()) return;
  if (const auto other = std::ranges::find_if(channels_, &Channel::has_samples);
      is_choice_open_ && other != channels_.end()) {
    is_choice_open_ = false;
    choose(other->event);
  }
  const Bytes oldest = pending_.front().record.bytes;
  if (!std::ranges::is_sorted(pending_, {}, &Pending::time)) std::ranges::stable_sort(pending_, {}, &Pending::time);
  const auto end = std::ranges::upper_bound(pending_, until, {}, &Pending::time);
  for (auto next = pending_.begin(); next != end;) {
    for (; next != end && batch_.size() < kBatchSize; ++next) {
      decode(*next);
      pending_bytes_ -= sizeof(Pending) + (next->record.owner ? next->record.bytes.size() : 0);
    }
    take(batch_);
    batch_.clear();
  }
  pending_.erase(pending_.begin(), end);
  reader_.release_before(oldest);
}

// In each round perf empties every ring once. So no record that is still to come is older than the last but one.
void Replay::run(Take take) {
  constexpr size_t kMostPendingBytes = 1 << 30;
  Nanoseconds settled = 0;
  size_t left_over = 0;
  for (HeldRecord record = reader_.next(); !record.bytes.empty(); record = reader_.next()) {
    if (RecordView(record.bytes).header().type != kRoundRecord) {
      hold(std::move(record));
      if (pending_bytes_ > kMostPendingBytes) flush(latest_, take);
      continue;
    }
    // Records that are left over are sorted again, which is worth it only if many have come since.
    if (!is_choice_open_ && pending_.size() >= left_over + left_over / 4) {
      flush(settled, take);
      left_over = pending_.size();
    }
    settled = latest_;
  }
  flush(latest_, take);
  for (const Channel& channel : channels_) {
    const std::string& name = channel.event.value_name;
    if (channel.is_subject) findings_.throttled += channel.decoder.throttled();
    if (channel.has_samples && name != subject_.value_name && std::ranges::count(findings_.other_events, name) == 0)
      findings_.other_events.push_back(name);
  }
}

}  // namespace prof
