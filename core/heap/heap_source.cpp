#include "core/heap/heap_source.h"

#include <fmt/format.h>
#include <unistd.h>

#include "core/base/error.h"

namespace prof {
namespace {

/// Keeps sums far from overflow, whatever the ring says.
int64_t bounded(uint64_t number) { return static_cast<int64_t>(std::min(number, uint64_t{1} << 48)); }

}  // namespace

/// Puts the shims' earlier records before each event of the other source.
class HeapSource::Interleaver final : public EventSource::Sink {
 public:
  Interleaver(HeapSource& source, Sink& sink) : source_(source), sink_(sink) {}

  void take(Event&& event) override {
    source_.pass_on(event.time, sink_);
    // What a process leaves behind is settled as it exits or execs, so its losses must be known by then.
    if (std::holds_alternative<ExitEvent>(event.what) || std::holds_alternative<NameEvent>(event.what))
      source_.report_losses(sink_);
    source_.observe(event);
    sink_.take(std::move(event));
  }

 private:
  HeapSource& source_;
  Sink& sink_;
};

void HeapSource::wait(Nanoseconds timeout) {
  if (is_held_back_) {
    usleep(500);
  } else {
    ring_.wait(std::min(timeout, 20 * kMillisecond));
  }
}

void HeapSource::enter(int32_t pid) {
  is_attached_ = true;
  injection_->enter(pid, recipes_ == nullptr ? nullptr : recipes_->of(pid));
  if (!foreign_ && !has_exited(pid) && pid_namespace_of(pid) != pid_namespace_of(getpid())) foreign_.emplace();
  const std::vector<int32_t> tids = list_threads(pid);
  if (!tids.empty()) members_.try_emplace(pid, std::ssize(tids));
  for (const int32_t tid : foreign_ ? tids : std::vector<int32_t>{}) foreign_->learn(tid);
}

void HeapSource::try_to_enter(int32_t pid) {
  try {
    enter(pid);
  } catch (const Error& error) {
    if (!has_exited(pid)) warnings_.add(fmt::format("some allocations are not in the profile, since {}", error.what()));
  }
}

void HeapSource::warn_if_silent(int32_t pid) {
  const auto program = silent_.extract(pid);
  if ((injection_ != nullptr && injection_->forget(pid) && !is_attached_) || !program) return;
  if (is_attached_) {
    return warnings_.add(
        fmt::format("{} was started after the attach, so its allocations are not in the profile; give it a "
                    "`prof heap` of its own",
                    program.mapped()));
  }
  warnings_.add(fmt::format(
      "{} did not load prof's shim, so its allocations are not in the profile: it is static, setuid or unreadable, "
      "has lost LD_PRELOAD, or runs as another user or in a container; try `prof heap -p PID --inject`, or without "
      "that, "
      "to see where it touches new memory",
      program.mapped()));
}

void HeapSource::observe(const Event& event) {
  if (const auto* fork = std::get_if<ForkEvent>(&event.what)) {
    ++members_[fork->pid];
    if (foreign_) foreign_->learn(fork->tid);
    if (is_attached_ && fork->pid == fork->tid && event.time < injection_->last_entry() &&
        !ring_.is_mapped_by(fork->pid))
      try_to_enter(fork->pid);
  } else if (const auto* arrival = std::get_if<ArrivalEvent>(&event.what)) {
    try_to_enter(arrival->pid);
  } else if (const auto* map = std::get_if<MapEvent>(&event.what)) {
    const Module* module = map->mapping.module;
    if (module != nullptr && !silent_.contains(map->pid) && diverter_.note_loaded(*module) && is_attached_)
      try_to_enter(map->pid);
  } else if (const auto* name = std::get_if<NameEvent>(&event.what); name != nullptr && name->is_exec) {
    if (silent_.contains(name->pid)) warn_if_silent(name->pid);
    silent_[name->pid] = name->name;
    members_[name->pid] = 1;
  } else if (const auto* exit = std::get_if<ExitEvent>(&event.what)) {
    if (foreign_ && exit->tid != exit->pid) foreign_->forget(exit->tid);
    if (--members_[exit->pid] > 0) return;
    if (foreign_) foreign_->forget(exit->pid);
    warn_if_silent(exit->pid);
    members_.erase(exit->pid);
  }
}

std::optional<wire::Slot::Record> HeapSource::with_its_process(wire::Slot::Record record) {
  if (foreign_) {
    record.pid = foreign_->translate(record.pid);
    record.tid = foreign_->translate(record.tid) != 0 ? foreign_->translate(record.tid) : record.pid;
  }
  if (members_.contains(record.pid)) return record;
  if (!strangers_.contains(record.pid) && ring_.is_mapped_by(record.pid)) {
    members_[record.pid] = 1;
    return record;
  }
  strangers_.insert(record.pid);
  warnings_.add(
      "some allocations are left out, since prof could not find their process; it may have been in a PID namespace "
      "of its own");
  return std::nullopt;
}

void HeapSource::answer(uint32_t number, const wire::Slot::Record& hello) {
  const bool is_start = hello.kind == wire::Kind::kHello;
  silent_.erase(hello.pid);
  const std::unique_ptr<wire::Plan> plan =
      diverter_.plan_for(hello.pid, {hello.address}, is_start ? Diverter::Reach::kAtStart : Diverter::Reach::kLoading);
  ring_.answer(number, plan.get(), recipes_ == nullptr || !is_start ? nullptr : recipes_->of(hello.pid));
  if (plan && now() - hello.time > wire::kPatience)
    warnings_.add(
        "prof was slow to answer a program's start, so its own allocator may not be in the profile; run it again");
}

void HeapSource::pass_on(const HeapRing::Message& message, Sink& sink) {
  using wire::Kind;
  const std::optional<wire::Slot::Record> known = with_its_process(message.record);
  if (!known) return;
  has_heard_ = true;
  const wire::Slot::Record& record = *known;
  const bool is_mapping =
      record.kind == Kind::kMapping || record.kind == Kind::kRemapping || record.kind == Kind::kUnmapping;
  const Block block{{record.address}, bounded(record.size), is_mapping, record.kind == Kind::kRemapping};
  if (processes_ == nullptr) polled_.look_at(record.pid, record.time, record.kind == Kind::kHello, sink);

  if (record.kind == Kind::kHello || record.kind == Kind::kLoading) {
    answer(message.number, record);
  } else if (record.kind == Kind::kAllocation || record.kind == Kind::kMapping || record.kind == Kind::kRemapping) {
    const Snapshot snapshot{.registers = message.registers,
                            .stack = message.stack,
                            .is_full = record.is_cut != 0,
                            .capture = message.capture};
    sink.take({record.time, AllocationEvent{record.pid, record.tid, block, snapshot}});
  } else {
    sink.take({record.time, ReleaseEvent{record.pid, block, record.kind == Kind::kTemporaryRelease}});
  }
}

void HeapSource::pass_on(Nanoseconds until, Sink& sink) {
  // All that was there at the start, and no more: a writer that lies about the time could go on for ever.
  for (uint32_t count = 0; count <= wire::kSlots; ++count) {
    const std::optional<HeapRing::Message> message = ring_.next(until);
    if (!message) return;
    pass_on(*message, sink);
  }
}

void HeapSource::report_losses(Sink& sink) {
  const wire::Ring& shared = ring_.shared();
  abandoned_ += ring_.abandon_overdue(foreign_.has_value());
  const HeapLossEvent total{bounded(shared.lost_allocations), bounded(shared.lost_objects), bounded(shared.lost_bytes),
                            bounded(shared.lost_releases) + abandoned_};
  if (std::exchange(reported_, total) != total) sink.take({now(), total});
  if (shared.failed_plans != 0) {
    warnings_.add(
        fmt::format("a program's own allocator is not in the profile, since the system would not let it be diverted, "
                    "or the program had started threads by then; {}",
                    kHeapAlternative));
  }
  if (shared.has_deep_binding != 0) {
    warnings_.add(
        "a library was loaded with RTLD_DEEPBIND, so its calls of malloc and free pass prof's shim by; "
        "`prof heap -p PID --inject` sees them");
  }
  if (shared.has_left_sandbox != 0) {
    warnings_.add(
        "a process was entering a sandbox, in which the agent could have got it killed, so its later allocations and "
        "frees are not in the profile; attach to it afresh, and prof checks its filter");
  }
  if (shared.has_unseen_releases != 0)
    warnings_.add("mi_heap_destroy has freed blocks without saying which, so they are still counted as live");
}

std::optional<ResidentEvent> HeapSource::read_resident() {
  if (!meter_.is_due()) return std::nullopt;
  std::vector<int32_t> pids;
  for (const auto& [pid, threads] : members_) {
    if (!silent_.contains(pid) || ring_.is_mapped_by(pid)) pids.push_back(pid);
  }
  // Until it has execed, the command is a copy of prof.
  return has_heard_ || is_attached_ ? meter_.read(pids, ring_.bytes_used()) : std::nullopt;
}

void HeapSource::gather(Sink& sink, void (EventSource::*read)(Sink&)) {
  strangers_.clear();
  const std::vector<int32_t> gone = polled_.ended();
  const std::optional<ResidentEvent> resident = read_resident();
  // Whatever the other source has that is earlier than this, it gives now.
  const Nanoseconds start = now();
  Interleaver interleaver(*this, sink);
  if (processes_ != nullptr) (processes_->*read)(interleaver);
  pass_on(start, sink);
  report_losses(sink);
  if (resident) sink.take({start, *resident});
  for (const int32_t pid : gone) {
    members_.erase(pid);
    polled_.forget(pid);
    sink.take({start, ExitEvent{pid, ExitEvent::kAllThreads}});
  }
  all_exited_ = polled_.is_empty();
}

// A program can allocate faster than its stacks can be walked. It is then slowed down, and nothing is lost.
void HeapSource::drain(Sink& sink) {
  is_held_back_ = !sink.has_room();
  if (!is_held_back_) gather(sink, &EventSource::drain);
}

void HeapSource::flush(Sink& sink) {
  if (is_held_back_) gather(sink, &EventSource::drain);
}

void HeapSource::finish(Sink& sink) {
  ring_.close();
  gather(sink, &EventSource::finish);
  while (is_attached_ && !silent_.empty()) warn_if_silent(silent_.begin()->first);
  if (!is_attached_) diverter_.warn_of_undiverted();
  if (injection_ != nullptr) injection_->leave();
}

}  // namespace prof
