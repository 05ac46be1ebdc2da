#include "tests/support/scripted_kernel.h"

#include <bit>
#include <cstring>

namespace prof::test {
namespace {

constexpr size_t kWord = sizeof(uint64_t);
constexpr Nanoseconds kStep = 200 * kMicrosecond;
constexpr Nanoseconds kKernelsPeriod = 950 * kMicrosecond;

uint64_t pair_of(int32_t low, int32_t high) { return static_cast<uint64_t>(high) << 32 | static_cast<uint32_t>(low); }

uint64_t id_of(Role role) { return static_cast<uint64_t>(role) + 1; }

uint64_t word_of(std::string_view text) {
  uint64_t word = 0;
  std::memcpy(&word, text.data(), std::min(text.size(), kWord - 1));
  return word;
}

}  // namespace

ScriptedKernel::ScriptedKernel(uint32_t seed, bool reports_switches, ModuleTable& modules)
    : random_(seed),
      reports_switches_(reports_switches),
      plan_{.period = kPeriod, .boost_period = kKernelsPeriod / 4, .seed = seed} {
  plan_.samples.sample_type = kOwnSampleType;
  plan_.samples.sample_id_all = 1;
  plan_.samples.sample_period = kKernelsPeriod;
  plan_.census = plan_.samples;
  plan_.census.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID;
  plan_.census.sample_period = kCensusPeriod;
  const size_t words = size_t{4096} << random_() % 3;
  plan_.samples.sample_stack_user = static_cast<uint32_t>(words / 8);
  std::vector<Ring> rings;
  for (Buffer& buffer : buffers_) {
    buffer.data.resize(rings.size() < kCpus ? words : 1024);
    rings.emplace_back(buffer.control,
                       Bytes(reinterpret_cast<const uint8_t*>(buffer.data.data()), kWord * buffer.data.size()));
  }
  stream_.emplace(plan_, std::move(rings), kCpus, modules);
  for (const Role role : {Role::kSamples, Role::kSwitches, Role::kBoost, Role::kCensus})
    stream_->add_event(id_of(role), role, 0);
  tell(0, {PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 0}, kRoot, {pair_of(kRoot, kRoot), word_of("root")});
}

bool ScriptedKernel::happens_every(Nanoseconds mean) { return random_() % static_cast<uint64_t>(mean / kStep) == 0; }

// A sample's body starts with the id of its event.
bool ScriptedKernel::write(size_t ring, perf_event_header header, int32_t pid, Words body) {
  Buffer& buffer = buffers_[ring];
  const Words origin = {pair_of(pid, pid), static_cast<uint64_t>(++time_)};
  const uint64_t id = id_of(ring < kCpus ? Role::kSamples : Role::kCensus);
  Words words;
  const auto append = [&](perf_event_header first, Words rest) {
    const bool is_sample = first.type == PERF_RECORD_SAMPLE;
    rest.insert(is_sample ? rest.begin() : rest.end(), origin.begin(), origin.end());
    if (!is_sample) rest.push_back(id);
    first.size = static_cast<uint16_t>(kWord * (rest.size() + 1));
    words.push_back(std::bit_cast<uint64_t>(first));
    words.insert(words.end(), rest.begin(), rest.end());
  };
  if (buffer.lost > 0) append({PERF_RECORD_LOST, 0, 0}, {id, buffer.lost});
  append(header, std::move(body));
  const size_t head = buffer.control.data_head / kWord;
  const bool fits = head + words.size() < buffer.control.data_tail / kWord + buffer.data.size();
  buffer.lost = fits ? 0 : buffer.lost + 1;
  if (!fits) return false;
  const size_t start = head % buffer.data.size();
  const size_t before_wrap = std::min(words.size(), buffer.data.size() - start);
  std::copy_n(words.data(), before_wrap, buffer.data.data() + start);
  std::copy_n(words.data() + before_wrap, words.size() - before_wrap, buffer.data.data());
  buffer.control.data_head += kWord * words.size();
  return true;
}

void ScriptedKernel::tell(size_t cpu, perf_event_header header, int32_t pid, const Words& body) {
  const size_t first = random_() % 2;
  for (const size_t which : {first, 1 - first}) write(cpu + which * kCpus, header, pid, body);
}

// It has no registers, and none of its snapshot is valid.
void ScriptedKernel::write_sample(size_t cpu, Role role) {
  const int32_t pid = running_[cpu];
  Words body = {id_of(role)};
  if (role == Role::kCensus) {
    write(cpu + kCpus, {PERF_RECORD_SAMPLE, 0, 0}, pid, body);
    return;
  }
  body.insert(body.end(), {PERF_SAMPLE_REGS_ABI_NONE, plan_.samples.sample_stack_user});
  body.resize(body.size() + plan_.samples.sample_stack_user / kWord + 1);
  const bool is_lost = !write(cpu, {PERF_RECORD_SAMPLE, 0, 0}, pid, body);
  if (!std::exchange(timers_[{pid, cpu}].is_losing, is_lost) && is_lost) ++lives_[pid].lossy_rings;
}

void ScriptedKernel::switch_to(size_t cpu, int32_t pid) {
  if (const int32_t old = running_[cpu]; old != 0 && reports_switches_) {
    if (random_() % 2 == 0) write_sample(cpu, Role::kSwitches);
    const auto preempted = random_() % 4 == 0 ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0;
    write(cpu, {PERF_RECORD_SWITCH, static_cast<uint16_t>(PERF_RECORD_MISC_SWITCH_OUT | preempted), 0}, old, {});
  }
  running_[cpu] = pid;
  if (pid == 0) return;
  if (lives_[pid].turns++ == 0) lives_[pid].first_ran = time_;
  if (reports_switches_) write(cpu, {PERF_RECORD_SWITCH, 0, 0}, pid, {});
}

void ScriptedKernel::start_process(size_t cpu) {
  const int32_t pid = kRoot + 1 + static_cast<int32_t>(lives_.size());
  const std::string& name = lives_[pid].name = "p" + std::to_string(pid - kRoot);
  alive_.push_back(pid);
  switch_to(cpu, 0);
  tell(cpu, {PERF_RECORD_FORK, 0, 0}, kRoot, {pair_of(pid, kRoot), pair_of(pid, kRoot), static_cast<uint64_t>(time_)});
  switch_to(cpu, pid);
  tell(cpu, {PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 0}, pid, {pair_of(pid, pid), word_of(name)});
}

void ScriptedKernel::end_process(size_t cpu) {
  const int32_t pid = std::exchange(running_[cpu], 0);
  lives_[pid].last_ran = time_;
  std::erase(alive_, pid);
  tell(cpu, {PERF_RECORD_EXIT, 0, 0}, pid, {pair_of(pid, kRoot), pair_of(pid, kRoot), static_cast<uint64_t>(time_)});
}

void ScriptedKernel::step(size_t cpu) {
  if (alive_.size() < 2 || (alive_.size() < 5 && happens_every(kSecond))) start_process(cpu);
  if (happens_every(running_[cpu] == 0 ? 5 * kMillisecond : 20 * kMillisecond)) {
    const int32_t next = alive_[random_() % alive_.size()];
    switch_to(cpu, std::ranges::count(running_, next) > 0 ? 0 : next);
  }
  const int32_t pid = running_[cpu];
  if (pid == 0) return;
  lives_[pid].cpu += kStep;
  for (const auto& [role, period] : {std::pair(Role::kSamples, kKernelsPeriod), std::pair(Role::kCensus, kCensusPeriod),
                                     std::pair(Role::kBoost, plan_.boost_period)}) {
    if (role == Role::kBoost && !is_boosted_) continue;
    Nanoseconds& count = timers_[{pid, cpu}].counts[role];
    for (count += kStep; count >= period; count -= period) write_sample(cpu, role);
  }
  // Every third process keeps mapping code, so that most of the records that are lost are no samples.
  if (pid % 3 == 0) write(cpu, {PERF_RECORD_MMAP, 0, 0}, pid, {pair_of(pid, pid), 1 << 20, 4096, 0, word_of("//anon")});
  if (happens_every(2 * kSecond)) end_process(cpu);
}

void ScriptedKernel::run_for(Nanoseconds length) {
  for (const Nanoseconds end = time_ + length; time_ < end; time_ += kStep) {
    for (size_t cpu = 0; cpu < kCpus; ++cpu) step(cpu);
  }
}

void ScriptedKernel::set_boosted(bool is_boosted) {
  if (std::exchange(is_boosted_, is_boosted) != is_boosted) stream_->set_boosted(is_boosted, time_);
}

void ScriptedKernel::shut_down() {
  switch_to(1, 0);
  while (!alive_.empty()) {
    switch_to(0, alive_.back());
    end_process(0);
  }
}

}  // namespace prof::test
