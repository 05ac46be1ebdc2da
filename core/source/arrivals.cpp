#include "core/source/arrivals.h"

#include <fmt/format.h>

#include "core/process/procfs.h"

namespace prof {

bool Arrivals::try_to_attach(int32_t pid) {
  if (!known_.insert(pid).second) return false;
  try {
    sampler_.attach(std::array{pid}, true);
    return true;
  } catch (const Error& refusal) {
    if (!first_refusal_) first_refusal_ = refusal;
    if (!has_exited(pid)) warnings_.add(fmt::format("{} is left out: {}", thread_name(pid, pid), refusal.what()));
    return false;
  }
}

std::vector<int32_t> Arrivals::attach(std::span<const int32_t> pids) {
  std::vector<int32_t> attached = processes_of(selection_.pids);
  sampler_.attach(attached, true);
  known_.insert(attached.begin(), attached.end());
  std::ranges::copy_if(pids, std::back_inserter(attached), [&](int32_t pid) { return try_to_attach(pid); });
  if (attached.empty() && first_refusal_) throw Error(*first_refusal_);
  return attached;
}

void Arrivals::wait(Nanoseconds timeout) { source_.wait(std::clamp<Nanoseconds>(next_look_ - now(), 0, timeout)); }

void Arrivals::take(Event&& event) {
  if (const auto* fork = std::get_if<ForkEvent>(&event.what)) known_.insert(fork->pid);
  sink_->take(std::move(event));
}

// The list is taken first, so that whichever in it has inherited the events is known by its birth before it is judged.
void Arrivals::drain(EventSource::Sink& sink) {
  constexpr int kRestPerWork = 100;
  const bool looks = now() >= next_look_;
  const Nanoseconds before = now(CLOCK_THREAD_CPUTIME_ID);
  if (looks) std::erase_if(known_, has_exited);
  const std::vector<int32_t> found =
      looks ? selection_.find_beside(std::vector(known_.begin(), known_.end())) : std::vector<int32_t>{};
  const Nanoseconds work = now(CLOCK_THREAD_CPUTIME_ID) - before;
  sink_ = &sink;
  source_.drain(*this);
  if (!looks) return;
  bool has_found = false;
  for (const int32_t pid : found) {
    if (!try_to_attach(pid)) continue;
    has_found = true;
    sink.take({now(), ArrivalEvent{pid}});
  }
  const Nanoseconds rest = selection_.is_named ? std::max(100 * kMillisecond, kRestPerWork * work) : 10 * kSecond;
  next_look_ = now() + (has_found && selection_.has_children ? 0 : rest);
}

void Arrivals::flush(EventSource::Sink& sink) {
  sink_ = &sink;
  source_.flush(*this);
}

}  // namespace prof
