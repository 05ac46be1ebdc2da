#include "core/perf/perf_source.h"

#include <fmt/core.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <set>

#include "core/perf/perf_event.h"
#include "core/perf/ring_plan.h"
#include "core/process/procfs.h"

namespace prof {
namespace {

/// The kernel's timer runs no faster than this, whatever period it claims.
constexpr int64_t kFastestClock = 100'000;

std::array<int64_t, 2> read_count_and_losses(const Descriptor& event) {
  std::array<int64_t, 2> values{};
  return read(event.get(), values.data(), sizeof values) > 0 ? values : std::array<int64_t, 2>{};
}

perf_event_attr sampling_attributes(const SamplingOptions& options) {
  perf_event_attr attributes = base_attributes(options.event->type, options.event->config);
  attributes.sample_type = kOwnSampleType | PERF_SAMPLE_CALLCHAIN;
  attributes.sample_regs_user = options.register_mask;
  attributes.sample_stack_user = kLargestSnapshot;
  attributes.read_format = kFormatLost;
  attributes.exclude_kernel = 0;
  attributes.exclude_callchain_user = 1;
  attributes.inherit = attributes.sample_id_all = 1;
  attributes.mmap = attributes.mmap2 = attributes.build_id = 1;
  attributes.comm = attributes.comm_exec = attributes.task = 1;
  attributes.context_switch = options.reports_switches;
  return attributes;
}

// A thread that switches more often than this has some of its switches sampled, since each would flood the ring.
perf_event_attr switch_attributes(perf_event_attr attributes) {
  constexpr uint64_t kMostPerSecond = 1000;
  attributes.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
  attributes.freq = 1;
  attributes.sample_freq =
      std::min(kMostPerSecond, static_cast<uint64_t>(kernel_setting("perf_event_max_sample_rate").value_or(1)));
  attributes.mmap = attributes.mmap2 = attributes.build_id = attributes.context_switch = 0;
  attributes.comm = attributes.comm_exec = attributes.task = 0;
  return attributes;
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

PerfSource::PerfSource(const SamplingOptions& options, ModuleTable& modules, Warnings& warnings)
    : warnings_(warnings), attributes_(sampling_attributes(options)), wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (options.stack_pointer_word) trimmer_.emplace(*options.stack_pointer_word);
  const std::vector<int> cpus = online_cpus();
  choose_rate(options, warnings);
  drop_unavailable_features(cpus.front());

  constexpr int64_t kAssumedEventRate = 4000;
  const uint32_t wanted_snapshot = options.stack_size.value_or(kLargestSnapshot) & ~7U;
  size_t ring_size = preferred_ring_size(
      cpus.size(),
      frequency_ == 0 ? kAssumedEventRate : frequency_ + (options.reports_switches ? kAssumedEventRate : 0),
      wanted_snapshot);
  while (!map_rings(cpus, ring_size)) {
    ring_size /= 2;
    if (ring_size < std::max(kSmallestRing, page_size())) {
      throw Error("no locked memory is left for the sample rings", "end other profilers, or raise `ulimit -l`");
    }
  }
  attributes_.sample_stack_user = snapshot_size_for(ring_size, options.stack_size);
  if (attributes_.sample_stack_user < wanted_snapshot) {
    warnings.add(fmt::format("rings are limited to {} KiB a CPU, so stack snapshots are {} KiB; for deeper ones, {}",
                             ring_size >> 10, attributes_.sample_stack_user >> 10,
                             geteuid() == 0 ? "give --stack-size" : "raise `ulimit -l`"));
  }
  decoder_.emplace(attributes_, modules);
  for (const Buffer& buffer : buffers_) polled_.push_back({buffer.owner.get(), POLLIN, 0});
  polled_.push_back({wake_.get(), POLLIN, 0});
}

void PerfSource::choose_rate(const SamplingOptions& options, Warnings& warnings) {
  const EventKind& event = *options.event;
  if (const int64_t period = options.period.value_or(event.default_period); period > 0 && !event.is_clock()) {
    attributes_.sample_period = static_cast<uint64_t>(period);
    return;
  }
  const int64_t limit =
      std::clamp<int64_t>(kernel_setting("perf_event_max_sample_rate").value_or(1000), 1, kFastestClock);
  frequency_ = std::min(options.frequency, limit);
  if (frequency_ < options.frequency) {
    warnings.add(fmt::format("{} Hz is above the kernel's limit (kernel.perf_event_max_sample_rate); sampling at {} Hz",
                             options.frequency, frequency_));
  }
  if (event.is_clock()) {
    attributes_.sample_period = static_cast<uint64_t>(kSecond / frequency_);
  } else {
    attributes_.freq = 1;
    attributes_.sample_freq = static_cast<uint64_t>(frequency_);
    attributes_.sample_type |= PERF_SAMPLE_PERIOD;
  }
}

// Tried on prof itself, so that a later refusal can only be about the target.
void PerfSource::drop_unavailable_features(int cpu) {
  while (!open_perf_event(attributes_, 0, cpu)) {
    if ((errno == EACCES || errno == EPERM) && attributes_.exclude_kernel == 0) {
      attributes_.exclude_kernel = 1;
      attributes_.sample_type &= ~uint64_t{PERF_SAMPLE_CALLCHAIN};
    } else if (errno == EINVAL && attributes_.read_format != 0) {  // Before Linux 6.0.
      attributes_.read_format = 0;
    } else if (errno == EINVAL && attributes_.build_id != 0) {  // Before Linux 5.12.
      attributes_.build_id = 0;
    } else {
      throw explain_refusal(errno, 0);
    }
  }
}

// Each ring belongs to an idle event on prof itself, so that it outlasts any thread of the target.
bool PerfSource::map_rings(const std::vector<int>& cpus, size_t size) {
  rings_.clear();
  buffers_.clear();
  perf_event_attr idle = base_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  idle.watermark = 1;
  idle.wakeup_watermark = static_cast<uint32_t>(size / 4);
  for (const int cpu : cpus) {
    Descriptor owner = open_perf_event(idle, 0, cpu);
    if (!owner && errno == ENODEV) continue;  // It has just gone offline.
    if (!owner) throw explain_refusal(errno, 0);
    MappedRegion memory = MappedRegion::shared(owner.get(), page_size() + size);
    if (!memory) return false;
    rings_.emplace_back(*reinterpret_cast<perf_event_mmap_page*>(memory.bytes().data()), memory.bytes().last(size));
    buffers_.push_back({cpu, std::move(owner), std::move(memory)});
  }
  return true;
}

int PerfSource::open_counters(int32_t pid, const perf_event_attr& attributes, const Opener& open) {
  std::vector<int> rings(buffers_.size());
  std::ranges::transform(buffers_, rings.begin(), [](const Buffer& buffer) { return buffer.owner.get(); });
  int error = 0;
  counters_.add(rings, [&](std::vector<Counter>& counters) {
    const size_t before = counters.size();
    for (const Buffer& buffer : buffers_) {
      Descriptor event = open(attributes, buffer.cpu);
      if (!event) {
        error = errno;
        // The children of a thread that has just ended may have inherited what it had so far.
        if (error != ESRCH) counters.resize(before);
        return;
      }
      counters.push_back({std::move(event), pid, buffer.owner.get()});
      // An ordinary user may open this too, but gets no samples from it.
      if (attributes.context_switch == 0 || !samples_kernel()) continue;
      event = open(switch_attributes(attributes), buffer.cpu);
      if (uint64_t id = 0; event && ioctl(event.get(), PERF_EVENT_IOC_ID, &id) == 0) {
        switch_events_.insert(id);
        counters.push_back({std::move(event), pid, buffer.owner.get(), true});
      }
    }
  });
  return error;
}

bool PerfSource::open_thread(int32_t pid, int32_t tid, const perf_event_attr& attributes) {
  if (first_pid_ == 0) first_pid_ = pid;
  const int error = open_counters(
      pid, attributes, [tid](const perf_event_attr& wanted, int cpu) { return open_perf_event(wanted, tid, cpu); });
  if (error != 0 && error != ESRCH) throw explain_refusal(error, pid);
  return error == 0;
}

void PerfSource::watch(const Scope& scope) {
  perf_event_attr attributes = attributes_;
  attributes.inherit = 0;
  attributes.exclude_idle = scope.is_machine() && attributes.type == PERF_TYPE_SOFTWARE;
  const int error = open_counters(0, attributes, [&](const perf_event_attr& wanted, int cpu) {
    return open_cpu_event(wanted, scope.folder(), cpu);
  });
  if (error == EACCES || error == EPERM) {
    throw Error(fmt::format("following {} takes CAP_PERFMON", scope.description()), "run prof with sudo");
  }
  if (error != 0 && error != EMFILE && !scope.is_machine()) {
    throw Error(fmt::format("the kernel will not follow {} ({})", scope.description(), errno_text(error)),
                "give one in the hierarchy that has the perf_event controller");
  }
  if (error != 0) throw explain_refusal(error, 0);
  has_scope_ = true;
  attributes_.exclude_idle = attributes.exclude_idle;
  counters_.for_each([](const Counter& counter) {
    connect(counter);
    ioctl(counter.event.get(), PERF_EVENT_IOC_ENABLE, 0);
  });
}

void PerfSource::connect(const Counter& counter) {
  if (ioctl(counter.event.get(), PERF_EVENT_IOC_SET_OUTPUT, counter.ring) != 0)
    throw explain_refusal(errno, counter.pid);
}

void PerfSource::follow_from_exec(int32_t pid) {
  perf_event_attr attributes = attributes_;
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
  perf_event_attr attributes = attributes_;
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

void PerfSource::attach(std::span<const int32_t> pids, bool needs_all) {
  for (const int32_t pid : pids) {
    try {
      open_all_threads(pid);
    } catch (const Error&) {
      if (needs_all || !executable_mappings(pid).empty()) throw;
    }
  }
  counters_.for_each([&](const Counter& counter) {
    uint64_t id = 0;
    if (ioctl(counter.event.get(), PERF_EVENT_IOC_ID, &id) == 0) pid_of_event_[id] = counter.pid;
    if (!counter.samples_switches) surplus_[counter.pid] += read_count_and_losses(counter.event)[0];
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

bool PerfSource::is_duplicate(const RecordView& record, size_t ring) {
  const uint32_t type = record.header().type;
  if (pid_of_event_.empty() || type == PERF_RECORD_LOST) return false;
  const RecordOrigin origin = decoder_->origin_of(record);
  if (switch_events_.contains(origin.event_id)) return false;  // It has no weight, so a second does no harm.
  if (type == PERF_RECORD_EXIT) {
    for (size_t index = 0; index < rings_.size(); ++index) event_of_thread_.erase({origin.tid, index});
    return false;
  }
  if (event_of_thread_.try_emplace({origin.tid, ring}, origin.event_id).first->second == origin.event_id) return false;
  // The second event counts the same time again.
  const auto owner = pid_of_event_.find(origin.event_id);
  const std::lock_guard lock(mutex_);
  if (type == PERF_RECORD_SAMPLE && owner != pid_of_event_.end()) surplus_[owner->second] += decoder_->typical_weight();
  return true;
}

void PerfSource::deliver(Event&& event, Sink& sink) {
  if (has_scope_ && is_about_a_stranger(event)) return;
  if (const auto* loss = std::get_if<LossEvent>(&event.what)) reported_losses_ += loss->count;
  // The kernel takes the events off a process that gains rights, and reports that as an exit.
  if (const auto* exit = std::get_if<ExitEvent>(&event.what);
      exit != nullptr && exit->tid == exit->pid && has_changed_rights(exit->pid)) {
    if (has_scope_) return;
    warnings_.add(setuid_warning(thread_name(exit->pid, exit->pid)));
  }
  if (trimmer_) trimmer_->apply(event);
  sink.take(std::move(event));
}

void PerfSource::drain(Sink& sink) {
  const auto time_of = [&](const RecordView& record) { return decoder_->origin_of(record).time; };
  merge_rings(rings_, time_of, [&](const RecordView& record, size_t ring) {
    std::optional<Event> event = is_duplicate(record, ring) ? std::nullopt : decoder_->decode(record);
    if (!event) return;
    auto* sample = switch_events_.empty() ? nullptr : std::get_if<SampleEvent>(&event->what);
    if (sample != nullptr && switch_events_.contains(decoder_->origin_of(record).event_id))
      sample->count = sample->weight = 0;
    deliver(std::move(*event), sink);
  });
}

void PerfSource::finish(Sink& sink) {
  counters_.for_each([](const Counter& counter) { ioctl(counter.event.get(), PERF_EVENT_IOC_DISABLE, 0); });
  drain(sink);
  int64_t losses = 0;
  counters_.for_each([&](const Counter& counter) { losses += read_count_and_losses(counter.event)[1]; });
  // The kernel reports a loss only when a later record fits, so the last one may have gone unreported.
  if (const int64_t count = losses - reported_losses_; count > 0) {
    sink.take({now(), LossEvent{first_pid_, count, count * decoder_->typical_weight()}});
  }
}

std::map<int32_t, int64_t> PerfSource::totals() const {
  std::map<int32_t, int64_t> totals;
  if (attributes_.exclude_idle != 0) return totals;  // Idle time is left out of the samples, but not of the count.
  counters_.for_each([&](const Counter& counter) {
    if (!counter.samples_switches) totals[counter.pid] += read_count_and_losses(counter.event)[0];
  });
  const std::lock_guard lock(mutex_);
  for (const auto& [pid, surplus] : surplus_) totals[pid] -= surplus;
  return totals;
}

bool PerfSource::all_exited() const {
  bool any_left = false;
  counters_.for_each([&](const Counter& counter) {
    pollfd state{counter.event.get(), 0, 0};
    any_left = any_left || poll(&state, 1, 0) != 1 || (state.revents & POLLHUP) == 0;
  });
  return !any_left || has_scope_;
}

std::string setuid_warning(std::string_view name) {
  return fmt::format(
      "sampling of {} ended as it started, since it is setuid or gains rights in another way; attach to it as root, "
      "or use --cgroup",
      name);
}

}  // namespace prof
