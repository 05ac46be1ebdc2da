#include "core/source/perf/perf_source.h"

#include <fmt/format.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <random>
#include <set>

#include "core/process/procfs.h"
#include "core/process/time_namespace.h"
#include "core/source/perf/perf_event.h"
#include "core/source/perf/rings/ring_plan.h"
#include "core/source/refusal.h"

namespace prof {
namespace {

/// The times are given for the CPU's own counters, which may have to be shared.
struct Reading {
  int64_t count = 0;
  Nanoseconds enabled = 0;
  Nanoseconds running = 0;
};

Reading reading_of(const Descriptor& event) {
  Reading reading;
  return read(event.get(), &reading, sizeof reading) > 0 ? reading : Reading{};
}

/// Its thread has exited, and so have all that have inherited it.
bool has_hung_up(const Counter& counter) {
  pollfd state{counter.event.get(), 0, 0};
  return poll(&state, 1, 0) == 1 && (state.revents & POLLHUP) != 0;
}

/// The pid of a process in another PID namespace is given as 0, like that of the idle task.
bool is_about_a_stranger(const Event& event) {
  const auto is_stranger = []<class What>(const What& what) {
    if constexpr (std::is_same_v<What, ForkEvent>) return what.pid <= 0 || what.parent_pid <= 0;
    if constexpr (std::is_same_v<What, SampleEvent>) return what.pid <= 0 && what.count == 0;
    if constexpr (requires { what.pid; }) return what.pid <= 0 && !std::is_same_v<What, LossEvent>;
    return false;
  };
  return std::visit(is_stranger, event.what);
}

}  // namespace

PerfSource::PerfSource(const SamplingOptions& options, ModuleTable& modules, Warnings& warnings, Copier* copier)
    : warnings_(warnings), copier_(copier), events_(options, warnings), wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (options.stack_pointer_word && copier == nullptr) trimmer_.emplace(*options.stack_pointer_word);
  size_rings(options);
  if (options.reports_switches && events_.samples.exclude_kernel == 0) look_for_wakes();
  open_stream(options, modules);
  for (const MappedRing& ring : rings_) {
    if (const int error = open_chunk_output(ring); error != 0 && error != ENODEV)
      throw Error("BPF cannot write to the rings: " + errno_text(error), remedy_for_refusal("CAP_PERFMON"));
  }
  for (const MappedRing& ring : rings_) polled_.push_back({ring.owner.get(), POLLIN, 0});
  polled_.push_back({wake_.get(), POLLIN, 0});
}

void PerfSource::size_rings(const SamplingOptions& options) {
  constexpr int64_t kAssumedEventRate = 4000;
  const Cpus cpus = cpus_to_sample();
  running_ = cpus.running;
  const size_t preferred = preferred_ring_size(
      cpus.running.size(),
      events_.frequency == 0 ? kAssumedEventRate
                             : events_.frequency + (options.reports_switches ? kAssumedEventRate : 0),
      std::min(options.stack_size.value_or(kLargestSnapshot), copier_ == nullptr ? kLargestSnapshot : UINT32_MAX));
  rings_ = map_rings(cpus, preferred, events_.has_census());
  const size_t usual = std::ranges::max_element(rings_, {}, &MappedRing::size)->size();
  has_small_rings_ = usual < std::min(preferred, kComfortableRing);
  events_.stack_size = copier_ != nullptr ? snapshot_size_for(usual, options.stack_size.value_or(Copier::kUsualLimit))
                                          : std::min(snapshot_size_for(usual, options.stack_size), kLargestSnapshot);
  // For a stack of no bytes, kernels such as 6.1 write a word too many, in the place of the field that follows.
  const uint32_t least = options.reports_page_sizes ? sizeof(uint64_t) : 0;
  events_.samples.sample_stack_user = copier_ != nullptr ? least : events_.stack_size;
  if (copier_ != nullptr) copier_->set_limit(events_.stack_size);
}

// The event takes no samples of its own, and holds only what the program writes at those of the recording.
int PerfSource::open_chunk_output(const MappedRing& ring) {
  if (copier_ == nullptr || ring.is_for_census) return 0;
  perf_event_attr attributes = base_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
  attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_RAW;
  attributes.sample_period = attributes.sample_id_all = 1;
  attributes.disabled = 0;
  Descriptor output = open_cpu_event(attributes, {}, ring.cpu);
  uint64_t id = 0;
  if (!output || ioctl(output.get(), PERF_EVENT_IOC_ID, &id) != 0 ||
      ioctl(output.get(), PERF_EVENT_IOC_SET_OUTPUT, ring.owner.get()) != 0)
    return errno;
  stream_->add_event(id, Role::kChunks, 0);
  copier_->write_through(ring.cpu, std::move(output));
  return 0;
}

// A CPU that has been offline has lost its own.
void PerfSource::restore_chunk_outputs() {
  for (size_t index = 0; index < rings_.size() && !rings_[index].is_for_census; ++index) {
    if (!stream_->lacks_chunks(index) || now() < next_restoring_) continue;
    next_restoring_ = now() + 200 * kMillisecond;
    open_chunk_output(rings_[index]);
  }
}

void PerfSource::open_stream(const SamplingOptions& options, ModuleTable& modules) {
  std::vector<Ring> readers;
  for (const std::vector<MappedRing>* set : {&rings_, &waker_rings_})
    std::ranges::transform(*set, std::back_inserter(readers), &MappedRing::reader);
  const Nanoseconds offset = own_clock_offset();
  const auto note_time = [offset](MappedFile& mapped, uint64_t /*generation*/, Nanoseconds time) {
    mapped.since = time + offset + now(CLOCK_REALTIME) - now();
  };
  stream_.emplace(RecordStream::Plan{events_.samples, events_.of(Role::kCensus, events_.samples), events_.clock_period,
                                     events_.boost_period, offset, std::random_device()(), note_time,
                                     copier_ != nullptr ? options.stack_pointer_word : std::nullopt},
                  std::move(readers), events_.has_census() ? rings_.size() / 2 : rings_.size(), modules);
  if (events_.wakes)
    stream_->decode_wakes_with({events_.of(Role::kWakerStacks, events_.samples), *events_.wakes, modules});
}

// A rate would skip wake-ups after each burst, however few they are in all. So each has its stack copied, into a small
// ring that wakes nobody, and what does not fit between two ticks is dropped at little cost.
void PerfSource::look_for_wakes() {
  events_.wakes = find_wake_tracepoints();
  if (events_.wakes) wake_probe_ = open_perf_event(events_.of(Role::kWakerStacks, events_.samples), 0, -1);
  if (wake_probe_) waker_rings_ = map_further_rings(rings_, 512 << 10, 64 << 10);
  if (waker_rings_.empty()) events_.wakes.reset();
}

int PerfSource::open_counters(int32_t pid, const perf_event_attr& attributes, const Opener& open) {
  std::vector<int> owners;
  if (scope_ != nullptr) owners.push_back(scope_->folder().get());
  if (copier_ != nullptr) owners.push_back(copier_->program());
  std::vector<std::pair<const MappedRing*, Role>> wanted;
  for (const MappedRing& ring : rings_) {
    owners.push_back(ring.owner.get());
    if (watched_.contains(ring.cpu)) continue;
    for (const Role role : ring.is_for_census ? std::vector{Role::kCensus} : events_.roles_beside(attributes))
      wanted.emplace_back(&ring, role);
  }
  for (const MappedRing& ring : waker_rings_) {
    owners.push_back(ring.owner.get());
    if (!watched_.contains(ring.cpu)) wanted.emplace_back(&ring, Role::kWakerStacks);
  }
  int error = 0;
  counters_.add(owners, wanted.size(), [&](std::vector<Counter>& counters) {
    const size_t before = counters.size();
    for (const auto& [ring, role] : wanted) {
      Descriptor event = open(events_.of(role, attributes), ring->cpu);
      // A CPU that is offline takes no event of its own, and where cores differ, no PMU may claim it.
      if (!event && (errno == ENODEV || (errno == ENOENT && ring->is_spare))) continue;
      uint64_t id = 0;
      const bool has_program = copier_ != nullptr && role != Role::kCensus && !is_tracepoint(role);
      if (!event || (has_program && ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, copier_->program()) != 0) ||
          ioctl(event.get(), PERF_EVENT_IOC_ID, &id) != 0) {
        error = errno;
        // The children of a thread that has just ended may have inherited what it had so far.
        if (error != ESRCH) counters.resize(before);
        return;
      }
      stream_->add_event(id, role, is_attach_ ? pid : 0);
      counters.push_back({std::move(event), pid, ring->owner.get(), role});
    }
  });
  return error;
}

bool PerfSource::open_thread(int32_t pid, int32_t tid, const perf_event_attr& attributes) {
  const int error = open_counters(
      pid, attributes, [tid](const perf_event_attr& wanted, int cpu) { return open_perf_event(wanted, tid, cpu); });
  if (error != 0 && error != ESRCH) throw explain_refusal(error, pid);
  return error == 0;
}

// These events belong to CPUs, and run on from task to task.
int PerfSource::watch_new_cpus() {
  perf_event_attr attributes = events_.samples;
  attributes.inherit = 0;
  attributes.exclude_idle = scope_->is_machine() && attributes.type == PERF_TYPE_SOFTWARE;
  std::set<int> opened;
  const int error = open_counters(0, attributes, [&](const perf_event_attr& wanted, int cpu) {
    Descriptor event = open_cpu_event(wanted, scope_->folder(), cpu);
    if (event) opened.insert(cpu);
    return event;
  });
  if (error != 0 || opened.empty()) return error;
  watched_.merge(opened);
  counters_.for_each([](const Counter& counter) {
    ioctl(counter.event.get(), PERF_EVENT_IOC_SET_OUTPUT, counter.ring);
    ioctl(counter.event.get(), PERF_EVENT_IOC_ENABLE, 0);
  });
  return 0;
}

// A CPU's own events end when it goes offline, and it gets no new ones by coming back. The list may be false, so the
// kernel has the last word.
void PerfSource::follow_cpus() {
  if (now() < next_look_) return;
  next_look_ = now() + 100 * kMillisecond;
  const std::set<int> before = std::exchange(running_, running_cpus());
  const perf_event_attr idle = base_attributes(kNoSamples.type, kNoSamples.config);
  std::erase_if(watched_, [&](int cpu) {
    return before.contains(cpu) && !running_.contains(cpu) && !open_cpu_event(idle, scope_->folder(), cpu) &&
           errno == ENODEV;
  });
  if (std::ranges::includes(watched_, running_)) return;
  if (const int error = watch_new_cpus(); error != 0)
    warnings_.add(fmt::format("a CPU that has come online cannot be sampled ({}); record again", errno_text(error)));
}

void PerfSource::watch(const Scope& scope) {
  scope_ = &scope;
  const int error = watch_new_cpus();
  if (error != 0) scope_ = nullptr;
  if (error == EACCES || error == EPERM) {
    throw Error(fmt::format("following {} takes CAP_PERFMON", scope.description()), remedy_for_refusal("CAP_PERFMON"));
  }
  if (error != 0 && error != EMFILE && !scope.is_machine()) {
    throw Error(fmt::format("the kernel will not follow {} ({})", scope.description(), errno_text(error)),
                "give one in the hierarchy that has the perf_event controller");
  }
  if (error != 0) throw explain_refusal(error, 0);
  events_.boost_period = 0;
}

void PerfSource::connect(const Counter& counter) {
  if (ioctl(counter.event.get(), PERF_EVENT_IOC_SET_OUTPUT, counter.ring) != 0)
    throw explain_refusal(errno, counter.pid);
}

void PerfSource::follow_from_exec(int32_t pid) {
  perf_event_attr attributes = events_.samples;
  attributes.enable_on_exec = 1;
  if (!open_thread(pid, pid, attributes)) throw explain_refusal(ESRCH, pid);
  counters_.for_each(connect);
}

// A thread whose creator had been opened inherits the events. One whose creator had not turns up in the next listing.
// A program that never stops making threads never gives an unchanged listing, but each round needs a longer chain of
// births that all beat prof to it.
void PerfSource::open_all_threads(int32_t pid) {
  constexpr int kMostRounds = 16;
  // They count from the start, and are silent only for want of a ring. Enabling them later would race with births: a
  // thread made during that call stays disabled, and can hand that state to its creator and so to all later threads.
  perf_event_attr attributes = events_.samples;
  attributes.disabled = 0;
  std::set<int32_t> listed;
  bool any_opened = false;
  for (int round = 0; round < kMostRounds; ++round) {
    const size_t before = listed.size();
    for (const int32_t tid : list_threads(pid)) {
      if (listed.insert(tid).second) any_opened |= open_thread(pid, tid, attributes);
    }
    if (listed.size() == before) break;
  }
  if (!any_opened) throw explain_refusal(ESRCH, pid);
}

// A recording by name may meet any number of processes, one after the other.
void PerfSource::retire_counters() {
  counters_.erase_if([&](const Counter& counter) {
    if (!has_hung_up(counter)) return false;
    if (counter.role == Role::kSamples) counted_before_[counter.pid] -= reading_of(counter.event).count;
    return true;
  });
  retired_at_ = now();
}

void PerfSource::attach(std::span<const int32_t> pids, bool needs_all) {
  // Each thread would need a further descriptor for each CPU, and it is shells and builds that start short tasks.
  constexpr size_t kMostThreadsToBoost = 64;
  for (const int32_t pid : pids) threads_attached_ += list_threads(pid).size();
  if (threads_attached_ > kMostThreadsToBoost && !is_boosted_) events_.boost_period = 0;
  switchings_left_ += is_boosted_ ? 1 : 0;
  is_attach_ = true;
  if (now() - retired_at_ > kSecond) retire_counters();
  for (const int32_t pid : pids) {
    try {
      open_all_threads(pid);
      warn_of_other_cpus(pid);
    } catch (const Error&) {
      if (needs_all || !executable_mappings(pid).empty()) throw;
    }
  }
  counters_.for_each_new([&](const Counter& counter) {
    if (counter.role == Role::kSamples) counted_before_[counter.pid] += reading_of(counter.event).count;
    connect(counter);
  });
}

void PerfSource::wait(Nanoseconds timeout) {
  const timespec limit = to_timespec(timeout);
  ppoll(polled_.data(), polled_.size(), &limit, nullptr);
  eventfd_t wakes = 0;
  if (polled_.back().revents != 0) eventfd_read(wake_.get(), &wakes);
}

void PerfSource::wake() { eventfd_write(wake_.get(), 1); }

void PerfSource::deliver(Event&& event, Sink& sink) {
  if (scope_ != nullptr && is_about_a_stranger(event)) return;
  churn_.apply(event);
  // The kernel takes the events off a process that gains rights, and reports that as an exit.
  if (const auto* exit = std::get_if<ExitEvent>(&event.what);
      exit != nullptr && exit->tid == exit->pid && has_changed_rights(exit->pid)) {
    if (scope_ != nullptr) return;
    warnings_.add(setuid_warning(thread_name(exit->pid, exit->pid)));
  }
  if (trimmer_) trimmer_->apply(event);
  sink.take(std::move(event));
}

// A task that is born during the call may miss it, so it is made again with the next few drains.
void PerfSource::adapt_rate() {
  constexpr int kSwitchings = 3;
  if (events_.boost_period == 0) return;
  if (is_boosted_ != churn_.is_high()) {
    stream_->set_boosted(is_boosted_ = !is_boosted_, now());
    switchings_left_ = kSwitchings;
  }
  if (switchings_left_ == 0) return;
  --switchings_left_;
  counters_.for_each([&](const Counter& counter) {
    if (counter.role == Role::kBoost)
      ioctl(counter.event.get(), is_boosted_ ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
  });
}

void PerfSource::drain(Sink& sink) {
  stream_->drain([] { return now(); }, [&](Event&& event) { deliver(std::move(event), sink); });
  adapt_rate();
  if (scope_ != nullptr) follow_cpus();
  if (copier_ != nullptr) restore_chunk_outputs();
  if (stream_->throttled() >= warned_of_throttling_ + kNotableThrottling) {
    warned_of_throttling_ = stream_->throttled();
    warnings_.add(kThrottleWarning);
  }
}

void PerfSource::warn_of_other_cpus(int32_t pid) {
  for (const int cpu : running_cpus(pid)) {
    if (std::ranges::count(rings_, cpu, &MappedRing::cpu) > 0) continue;
    return warnings_.add(
        fmt::format("CPU {} was not listed as online at the start, and has no samples; record again, or run prof where "
                    "the target's CPUs are listed",
                    cpu));
  }
}

void PerfSource::warn_of_shared_counters() {
  if (events_.samples.type != PERF_TYPE_HARDWARE) return;
  // A thread's event for one CPU is enabled wherever the thread runs.
  double enabled = 0;
  double running = 0;
  std::set<int> rings;
  counters_.for_each([&](const Counter& counter) {
    if (counter.role != Role::kSamples) return;
    const Reading reading = reading_of(counter.event);
    enabled += to_seconds(reading.enabled);
    running += to_seconds(reading.running);
    rings.insert(counter.ring);
  });
  if (scope_ == nullptr) enabled /= static_cast<double>(rings.size());
  if (running < 0.9 * enabled) {
    warnings_.add(
        fmt::format("the event had one of the CPU's counters for only {:.0f}% of the time, so its totals are that much "
                    "too low; end "
                    "the other programs that use them",
                    100 * running / enabled));
  }
}

void PerfSource::finish(Sink& sink) {
  counters_.for_each([](const Counter& counter) { ioctl(counter.event.get(), PERF_EVENT_IOC_DISABLE, 0); });
  events_.boost_period = 0;
  next_look_ = INT64_MAX;
  drain(sink);
  warn_of_other_cpus(0);
  warn_of_shared_counters();
}

Sampler::Traits PerfSource::traits() const {
  const auto own_period = static_cast<int64_t>(events_.samples.freq != 0 ? 0 : events_.samples.sample_period);
  return {
      .name = copier_ != nullptr ? "bpf" : "perf",
      .frequency = events_.frequency,
      .period = events_.clock_period > 0 ? events_.clock_period : own_period,
      .interval = events_.clock_period > 0 ? own_period : kSecond / (events_.frequency > 0 ? events_.frequency : 1000),
      .stack_size = events_.stack_size,
      .samples_kernel = events_.samples.exclude_kernel == 0,
      .has_small_rings = has_small_rings_,
      .throttled = events_.clock_period > 0 ? stream_->throttled() : 0,
      .ends_at_setuid = true,
      .times_wakeups = true,
      .sees_wakes = events_.wakes.has_value()};
}

std::map<int32_t, int64_t> PerfSource::totals() const {
  std::map<int32_t, int64_t> totals;
  // Idle time is left out of the samples, but not of the count.
  if (scope_ != nullptr && scope_->is_machine() && events_.samples.type == PERF_TYPE_SOFTWARE) return totals;
  counters_.for_each([&](const Counter& counter) {
    if (counter.role == Role::kSamples) totals[counter.pid] += reading_of(counter.event).count;
  });
  for (const auto& [pid, count] : counted_before_) totals[pid] -= count;
  for (const auto& [pid, count] : stream_->counted_twice()) totals[pid] -= count;
  return totals;
}

bool PerfSource::all_exited() const {
  bool any_left = false;
  counters_.for_each([&](const Counter& counter) { any_left = any_left || !has_hung_up(counter); });
  return !any_left || scope_ != nullptr;
}

std::string setuid_warning(std::string_view name) {
  return fmt::format(
      "sampling of {} ended as it started, since it is setuid or gains rights in another way; attach to it as root, "
      "or use --cgroup",
      name);
}

}  // namespace prof
