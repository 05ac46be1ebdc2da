#include "core/source/perf/records/record_stream.h"

#include <absl/cleanup/cleanup.h>

namespace prof {

RecordStream::RecordStream(const Plan& plan, std::vector<Ring> rings, size_t cpus, ModuleTable& modules)
    : plan_(plan),
      rings_(std::move(rings)),
      decoder_(plan.samples, modules, plan.amend),
      census_decoder_(plan.census, modules) {
  for (uint32_t cpu = 0; cpu < cpus; ++cpu) cpus_.push_back({Thinner(plan.period, plan.seed + cpu)});
}

void RecordStream::set_boosted(bool is_boosted, Nanoseconds time) {
  if (is_boosted) boosted_from_ = time;
  boosted_until_ = is_boosted ? INT64_MAX : time;
}

std::map<int32_t, int64_t> RecordStream::counted_twice() const {
  const std::lock_guard lock(mutex_);
  return counted_twice_;
}

bool RecordStream::is_duplicate(const RecordView& record, const RecordOrigin& origin, const Source& source,
                                size_t cpu) {
  const uint32_t type = record.header().type;
  // A switch has no weight, so a second does no harm.
  if (source.attached == 0 || source.role == Role::kSwitches || type == PERF_RECORD_LOST) return false;
  if (type == PERF_RECORD_EXIT) {
    events_of_thread_.erase(origin.tid);
    return false;
  }
  if (events_of_thread_[origin.tid].try_emplace({cpu, source.role}, origin.event_id).first->second == origin.event_id)
    return false;
  if (type == PERF_RECORD_SAMPLE && source.role == Role::kSamples) {
    const std::lock_guard lock(mutex_);
    counted_twice_[source.attached] += decoder_.typical_weight();
  }
  return true;
}

// The kernel writes each to both of a CPU's rings before it goes on to the next, and either may be full.
bool RecordStream::is_second_copy(const RecordView& record, bool is_from_census, Cpu& cpu) {
  const uint32_t type = record.header().type;
  if (type != PERF_RECORD_FORK && type != PERF_RECORD_EXIT && type != PERF_RECORD_COMM) return false;
  const size_t size = type == PERF_RECORD_COMM ? record.size() - kWord - decoder_.trailer_size() : 2 * kWord;
  TaskRecord seen{type, std::string(as_text(record.bytes(kWord, size, spare_))), is_from_census};
  const bool is_copy =
      type == cpu.unpaired.type && seen.body == cpu.unpaired.body && is_from_census != cpu.unpaired.is_from_census;
  cpu.unpaired = is_copy ? TaskRecord{} : std::move(seen);
  return is_copy;
}

bool RecordStream::counts_at(Role role, Nanoseconds time) const {
  return role == (time >= boosted_from_ && time < boosted_until_ ? Role::kBoost : Role::kSamples);
}

// Returns whether the sample is to be kept.
bool RecordStream::weigh(SampleEvent& sample, Role role, Nanoseconds time, Cpu& cpu) const {
  if (role == Role::kSwitches) {
    sample.count = sample.weight = 0;
    return true;
  }
  if (!counts_at(role, time)) return false;
  cpu.last_sample = time;
  if (plan_.period == 0) return true;
  const int64_t usual = std::exchange(sample.weight, plan_.period);
  return cpu.thinner.keeps(role == Role::kBoost ? plan_.boost_period : usual);
}

void RecordStream::count_as_lost(LossEvent loss, Nanoseconds time, Cpu& cpu, Take take) const {
  const int64_t period = std::max<int64_t>(plan_.period > 0 ? plan_.period : decoder_.typical_weight(), 1);
  cpu.lost_remainder += loss.weight;
  loss.count = cpu.lost_remainder / period;
  loss.weight = loss.count * period;
  cpu.lost_remainder %= period;
  take({time, loss});
}

// The first sample after a jam stands for one period of it.
void RecordStream::count_if_lost(const SampleEvent& tick, Nanoseconds time, Cpu& cpu, Take take) const {
  const Nanoseconds covered = plan_.period > 0 ? decoder_.typical_weight() : 0;
  if (time <= cpu.jammed_until && time > cpu.last_sample + covered)
    count_as_lost({.pid = tick.pid, .tid = tick.tid, .weight = tick.weight}, time, cpu, take);
}

void RecordStream::add_chunks(SampleEvent& sample, Cpu& cpu) const {
  auto* snapshot = std::get_if<Snapshot>(&sample.user);
  if (!plan_.chunks_at_word || snapshot == nullptr) return;
  cpu.chunks.complete(*snapshot, ByteReader(snapshot->registers, *plan_.chunks_at_word * kWord).u64());
  cpu.lacks_chunks = snapshot->is_dropped;
}

void RecordStream::read_wake(const RecordView& record, Take take) {
  std::optional<Event> wake = wake_decoder_ ? wake_decoder_->decode(record) : std::nullopt;
  if (!wake) return;
  wake->time += plan_.clock_offset;
  take(std::move(*wake));
}

void RecordStream::read(const RecordView& record, size_t ring, Take take) {
  if (ring >= 2 * cpus_.size()) return read_wake(record, take);
  const bool is_from_census = ring >= cpus_.size();
  Cpu& cpu = cpus_[ring % cpus_.size()];
  const RecordOrigin origin = decoder_.origin_of(record);
  const auto known = events_.find(origin.event_id);
  const Source source = known == events_.end() ? Source{} : known->second;
  const bool is_sample = record.header().type == PERF_RECORD_SAMPLE;
  if (source.role == Role::kChunks && is_sample)
    return cpu.chunks.add(record.bytes(decoder_.payload_offset() + sizeof(uint32_t), record.size(), spare_));
  if (is_tracepoint(source.role) && is_sample) return read_wake(record, take);
  // Chunks belong to the next sample in their ring, whether or not that is wanted.
  const absl::Cleanup end_chunks = [&] {
    if (!is_from_census && (is_sample || record.header().type == PERF_RECORD_LOST)) cpu.chunks.interrupt();
  };
  if (is_duplicate(record, origin, source, ring) || is_second_copy(record, is_from_census, cpu)) return;
  std::optional<Event> event = (is_from_census ? census_decoder_ : decoder_).decode(record);
  if (!event) return;
  const Nanoseconds time = event->time += plan_.clock_offset;
  if (auto* sample = std::get_if<SampleEvent>(&event->what)) {
    if (is_from_census) return count_if_lost(*sample, time, cpu, take);
    // On some kernels, such as 6.12, all the samples of one page fault or switch bear the id of the first event to
    // fire.
    if (!weigh(*sample, source.role == Role::kCensus ? Role::kSamples : source.role, time, cpu)) return;
    add_chunks(*sample, cpu);
  }
  if (const auto* loss = std::get_if<LossEvent>(&event->what)) {
    // The kernel counts lost records of every kind and process alike, so that number weighs nothing.
    if (loss->any_record) return take({time, LossEvent{.any_record = true}});
    if (counts_at(source.role, time)) count_as_lost(*loss, time, cpu, take);
    return;
  }
  const bool may_lack_mappings = time <= cpu.jammed_until && std::holds_alternative<NameEvent>(event->what);
  take(std::move(*event));
  if (may_lack_mappings) take({time, LossEvent{.any_record = true}});
}

// The kernel tells of a loss only when a later record fits, and not when it began. So before each record's room is
// given back, the ring is checked for room for a sample.
void RecordStream::look_for_jam(const RecordView& record, size_t ring, Clock clock, Take take) {
  constexpr uint64_t kBesidesTheStack = 1536;  // Most of it is the call chain.
  constexpr uint64_t kLargestWithALoss = 65536 + 64;
  const uint64_t sample_size = std::min(plan_.samples.sample_stack_user + kBesidesTheStack, kLargestWithALoss);
  Cpu& cpu = cpus_[ring];
  if (const std::optional<uint64_t> position = rings_[ring].last_room_for(sample_size))
    cpu.jams.push_back({*position, clock()});
  for (; !cpu.jams.empty() && cpu.jams.front().position < rings_[ring].tail() + record.size(); cpu.jams.pop_front()) {
    const Nanoseconds time = decoder_.origin_of(record).time + plan_.clock_offset;
    const Nanoseconds from = std::max(time, std::exchange(cpu.jammed_until, cpu.jams.front().until));
    was_jammed_ = true;
    take({time, LossEvent{.until = cpu.jammed_until, .most = std::max<Nanoseconds>(cpu.jammed_until - from, 0)}});
  }
}

void RecordStream::drain(Clock clock, Take take) {
  Nanoseconds latest = 0;
  const auto time_of = [&](const RecordView& record) { return decoder_.origin_of(record).time; };
  merge_rings(rings_, time_of, [&](const RecordView& record, size_t ring) {
    read(record, ring, take);
    if (ring < cpus_.size()) look_for_jam(record, ring, clock, take);
    if (was_jammed_) latest = time_of(record) + plan_.clock_offset;
  });
  // A process may go on on another CPU, and then nothing more is written to the ring that lost its mappings.
  if (std::exchange(was_jammed_, false)) take({latest, LossEvent{.any_record = true}});
}

}  // namespace prof
