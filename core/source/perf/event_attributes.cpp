#include "core/source/perf/event_attributes.h"

#include <fmt/format.h>

#include <random>

#include "core/process/procfs.h"
#include "core/source/perf/build_id_probe.h"
#include "core/source/perf/perf_event.h"
#include "core/source/perf/rings/ring_plan.h"

namespace prof {
namespace {

/// The kernel's timer runs no faster than this, whatever period it claims.
constexpr int64_t kFastestClock = 100'000;

constexpr int64_t kBoost = 4;

perf_event_attr sampling_attributes(const SamplingOptions& options) {
  perf_event_attr attributes = base_attributes(options.event->type, options.event->config);
  attributes.sample_type = kOwnSampleType | PERF_SAMPLE_CALLCHAIN;
  attributes.sample_regs_user = options.register_mask;
  attributes.sample_stack_user = kLargestSnapshot;
  attributes.exclude_kernel = 0;
  attributes.inherit = attributes.sample_id_all = 1;
  attributes.mmap = attributes.mmap2 = 1;
  attributes.comm = attributes.comm_exec = attributes.task = 1;
  attributes.context_switch = options.reports_switches;
  if (options.reports_page_sizes) attributes.sample_type |= PERF_SAMPLE_DATA_PAGE_SIZE;
  if (attributes.type == PERF_TYPE_HARDWARE)
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  return attributes;
}

}  // namespace

EventAttributes::EventAttributes(const SamplingOptions& options, Warnings& warnings)
    : samples(sampling_attributes(options)) {
  choose_rate(options, warnings);
  drop_unavailable_features(warnings);
}

void EventAttributes::choose_rate(const SamplingOptions& options, Warnings& warnings) {
  const EventKind& event = *options.event;
  if (const int64_t period = options.period.value_or(event.default_period); period > 0 && !event.is_clock()) {
    samples.sample_period = static_cast<uint64_t>(period);
    return;
  }
  const int64_t limit =
      std::clamp<int64_t>(kernel_setting("perf_event_max_sample_rate").value_or(1000), 1, kFastestClock);
  frequency = std::min(options.frequency, limit);
  if (frequency < options.frequency) {
    warnings.add(fmt::format("{} Hz is above the kernel's limit (kernel.perf_event_max_sample_rate); sampling at {} Hz",
                             options.frequency, frequency));
  }
  if (event.is_clock()) {
    // See Thinner. A loop that has the period asked for is then gone through once in every 13 to 25 samples.
    std::random_device random;
    const double speedup = std::uniform_real_distribution(1.04, 1.08)(random);
    clock_period = kSecond / frequency;
    const auto period =
        std::max(static_cast<Nanoseconds>(static_cast<double>(clock_period) / speedup), kSecond / limit);
    samples.sample_period = static_cast<uint64_t>(period);
    constexpr int64_t kFastestBoost = 5000;
    if (kBoost * frequency <= std::min(limit / 2, kFastestBoost)) boost_period = period / kBoost;
  } else {
    samples.freq = 1;
    samples.sample_freq = static_cast<uint64_t>(frequency);
    samples.sample_type |= PERF_SAMPLE_PERIOD;
  }
}

// Tried on prof itself, so that a later refusal can only be about the target.
void EventAttributes::drop_unavailable_features(Warnings& warnings) {
  while (!open_perf_event(samples, 0, -1)) {
    if (errno == EINVAL && (samples.sample_type & PERF_SAMPLE_DATA_PAGE_SIZE) != 0) {
      samples.sample_type ^= PERF_SAMPLE_DATA_PAGE_SIZE;
      warnings.add(
          "this kernel does not tell the size of a page, so a huge one counts as a small one; Linux 5.11 does");
      continue;
    }
    if ((errno != EACCES && errno != EPERM) || samples.exclude_kernel != 0) throw explain_refusal(errno, 0);
    samples.exclude_kernel = samples.exclude_callchain_kernel = 1;
  }
  samples.build_id = are_build_ids_harmless();
}

// BPF cannot copy these stacks: a program on a tracepoint would run for every process of the machine.
perf_event_attr EventAttributes::of_tracepoint(Role role, perf_event_attr attributes) const {
  constexpr uint32_t kWakersStack = 32 << 10;
  const WakeTracepoints ids = wakes.value_or(WakeTracepoints{});
  attributes.type = PERF_TYPE_TRACEPOINT;
  attributes.config = role == Role::kIds ? ids.switching.value_or(0) : ids.waking;
  attributes.sample_type |= PERF_SAMPLE_RAW;
  attributes.exclude_callchain_user = 1;
  attributes.sample_stack_user = std::min(stack_size, kWakersStack);
  attributes.sample_period = 1;
  if (role == Role::kWakerStacks) return attributes;
  attributes.exclude_callchain_kernel = 1;
  attributes.sample_stack_user = 0;
  return attributes;
}

std::vector<Role> EventAttributes::roles_beside(const perf_event_attr& attributes) const {
  std::vector<Role> roles{Role::kSamples};
  // An ordinary user may open this too, but gets no samples from it.
  if (attributes.context_switch != 0 && attributes.exclude_kernel == 0) roles.push_back(Role::kSwitches);
  if (boost_period > 0 && attributes.inherit != 0) roles.push_back(Role::kBoost);
  if (wakes) roles.push_back(Role::kWakes);
  if (wakes && wakes->switching) roles.push_back(Role::kIds);
  return roles;
}

perf_event_attr EventAttributes::of(Role role, perf_event_attr attributes) const {
  if (role == Role::kSamples) return attributes;
  attributes.mmap = attributes.mmap2 = attributes.build_id = attributes.context_switch = 0;
  if (role == Role::kCensus) {
    constexpr uint64_t kSparseness = 11;
    attributes.sample_type &= PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_PERIOD;
    attributes.sample_regs_user = attributes.sample_stack_user = 0;
    // The odd part moves its ticks through the period of the samples.
    const uint64_t period = std::min<uint64_t>(attributes.sample_period, INT32_MAX);
    attributes.sample_period = attributes.freq != 0 ? attributes.sample_freq / kSparseness + 1
                                                    : std::min<uint64_t>(period * kSparseness + period / 11, INT32_MAX);
    return attributes;
  }
  attributes.comm = attributes.comm_exec = attributes.task = 0;
  if (is_tracepoint(role)) return of_tracepoint(role, attributes);
  if (role == Role::kBoost) {
    attributes.sample_period = static_cast<uint64_t>(boost_period);
    attributes.disabled = 1;
    attributes.enable_on_exec = 0;
    return attributes;
  }
  // A thread that switches more often than this has some of its switches sampled, since each would flood the ring.
  constexpr int64_t kMostPerSecond = 1000;
  static const int64_t limit = kernel_setting("perf_event_max_sample_rate").value_or(1);
  attributes.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
  attributes.freq = 1;
  attributes.sample_freq = static_cast<uint64_t>(std::min(kMostPerSecond, limit));
  return attributes;
}

}  // namespace prof
