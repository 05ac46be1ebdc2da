#include "core/heap/heap_source.h"

#include <fmt/format.h>
#include <unistd.h>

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

void HeapSource::warn_if_silent(int32_t pid) {
  const auto program = silent_.extract(pid);
  if (!program) return;
  warnings_.add(fmt::format(
      "{} did not load prof's shim, so its allocations are not in the profile: it is static, setuid or unreadable, "
      "has lost LD_PRELOAD, or runs as another user or in a container; {}",
      program.mapped(), kHeapAlternative));
}

void HeapSource::observe(const Event& event) {
  if (const auto* fork = std::get_if<ForkEvent>(&event.what)) {
    ++members_[fork->pid];
  } else if (const auto* name = std::get_if<NameEvent>(&event.what); name != nullptr && name->is_exec) {
    warn_if_silent(name->pid);
    silent_[name->pid] = name->name;
    members_[name->pid] = 1;
  } else if (const auto* exit = std::get_if<ExitEvent>(&event.what); exit != nullptr && --members_[exit->pid] <= 0) {
    warn_if_silent(exit->pid);
    members_.erase(exit->pid);
  }
}

void HeapSource::pass_on(const HeapRing::Message& message, Sink& sink) {
  using wire::Kind;
  const wire::Slot::Record& record = message.record;
  const bool is_mapping =
      record.kind == Kind::kMapping || record.kind == Kind::kRemapping || record.kind == Kind::kUnmapping;
  const Block block{{record.address}, bounded(record.size), is_mapping, record.kind == Kind::kRemapping};
  const bool has_stack =
      record.kind == Kind::kAllocation || record.kind == Kind::kMapping || record.kind == Kind::kRemapping;
  if (!members_.contains(record.pid)) {
    if (strangers_.contains(record.pid) || !ring_.is_mapped_by(record.pid)) {
      strangers_.insert(record.pid);
      warnings_.add(
          "some allocations are left out, since prof could not find their process; it may have been in a PID namespace "
          "of its own");
      return;
    }
    members_[record.pid] = 1;
  }
  if (processes_ == nullptr) polled_.look_at(record.pid, record.time, record.kind == Kind::kHello, sink);

  if (record.kind == Kind::kHello) {
    silent_.erase(record.pid);
    const std::unique_ptr<wire::Plan> plan = diverter_.plan_for(record.pid, block.address);
    ring_.answer(message.number, plan.get());
    if (plan && now() - record.time > wire::kPatience)
      warnings_.add(
          "prof was slow to answer a program's start, so its own allocator may not be in the profile; run it again");
  } else if (has_stack) {
    const Snapshot snapshot{.registers = message.registers, .stack = message.stack, .is_full = record.is_cut != 0};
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
  abandoned_ += ring_.abandon_overdue();
  const HeapLossEvent total{bounded(shared.lost_allocations), bounded(shared.lost_objects), bounded(shared.lost_bytes),
                            bounded(shared.lost_releases) + abandoned_};
  if (std::exchange(reported_, total) != total) sink.take({now(), total});
  if (shared.failed_plans != 0) {
    warnings_.add(
        fmt::format("a program's own allocator is not in the profile, since the system would not let it be diverted, "
                    "or the program had started threads by then; {}",
                    kHeapAlternative));
  }
}

void HeapSource::gather(Sink& sink, void (EventSource::*read)(Sink&)) {
  strangers_.clear();
  const std::vector<int32_t> gone = polled_.ended();
  // Whatever the other source has that is earlier than this, it gives now.
  const Nanoseconds start = now();
  Interleaver interleaver(*this, sink);
  if (processes_ != nullptr) (processes_->*read)(interleaver);
  pass_on(start, sink);
  report_losses(sink);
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
  ring_.shared().is_closed = 1;
  gather(sink, &EventSource::finish);
}

}  // namespace prof
