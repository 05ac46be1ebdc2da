// What a source of samples reports, and the interface behind which sources differ.
#pragma once

#include <variant>

#include "core/base/byte_reader.h"
#include "core/base/clock.h"
#include "core/base/walk_end.h"
#include "core/process/process_events.h"

namespace prof {

/// Memory that a program has been given.
struct Block {
  ProcessAddress address;
  int64_t size = 0;  ///< Unknown when a block that is not a mapping is released.
  bool is_mapping = false;
  bool is_moved = false;  ///< It takes the place of the mapping that was released last.
};

/// A thread's registers in user mode, and its stack from the stack pointer up.
struct Snapshot {
  Bytes registers;             ///< 64-bit words, in perf_event's order for the machine.
  uint64_t register_mask = 0;  ///< perf_event's. 0 stands for the one that prof asks for.
  Bytes stack;
  Bytes chain;  ///< As in a KernelChain. May be empty.
  bool is_32_bit = false;
  bool is_full = false;     ///< The stack is as long as was asked for, so it probably goes on.
  bool is_dropped = false;  ///< The stack was left out because the consumer had fallen behind.
};

/// The program's pc, and then what the kernel found along the frame pointer.
struct KernelChain {
  Bytes addresses;
  bool has_callers = true;  ///< If not, the kernel was not asked for them.
};

/// Another unwinder's walk: an address within each frame's instruction.
struct ForeignWalk {
  Bytes addresses;
  WalkEnd end = WalkEnd::kWhole;
};

struct SampleEvent {
  int32_t pid = 0;
  int32_t tid = 0;
  int64_t weight = 0;
  int64_t count = 1;  ///< 0 if it only says where the thread is about to wait.
  bool in_kernel = false;
  Bytes kernel_frames;  ///< 64-bit addresses, leaf first.
  /// Nothing, for a thread that has no program.
  std::variant<std::monostate, Snapshot, KernelChain, ForeignWalk> user;
};

struct AllocationEvent {
  int32_t pid = 0;
  int32_t tid = 0;
  Block block;
  Snapshot snapshot;
};

/// A thread has left a CPU, or has got one.
struct SwitchEvent {
  int32_t pid = 0;
  int32_t tid = 0;
  bool is_out = false;
  bool is_preempted = false;
};

/// Time that a thread has spent off the CPU.
struct WaitEvent {
  static constexpr uint8_t kPreempted = 0;  ///< The kind that each sample of the running thread stands for.

  int32_t pid = 0;
  int32_t tid = 0;
  int64_t count = 0;
  Nanoseconds weight = 0;
  /// It is at the stack of the thread's latest sample, which then stands for its kind. Otherwise it is at the stack
  /// that does so already.
  bool has_stack = false;
  uint8_t kind = kPreempted;
  bool is_lost = false;      ///< Only its length is known.
  bool is_runnable = false;  ///< The thread needed only a CPU.
};

struct ReleaseEvent {
  int32_t pid = 0;
  Block block;
  bool is_temporary = false;
};

/// All that the heap's ring has lost so far.
struct HeapLossEvent {
  int64_t allocations = 0;
  int64_t objects = 0;  ///< That those stand for.
  int64_t bytes = 0;
  int64_t releases = 0;

  friend bool operator==(const HeapLossEvent&, const HeapLossEvent&) = default;
};

/// Samples of one thread that have been lost, or word that some may have been.
struct LossEvent {
  int32_t pid = 0;
  int32_t tid = 0;
  int64_t count = 0;
  int64_t weight = 0;
  /// Records other than samples may be among the lost, so what is known about processes may be stale.
  bool any_record = false;
  /// If not 0, a ring is full from now until then. Other events tell of its samples, but not of a short task's.
  Nanoseconds until = 0;
  int64_t most = 0;  ///< What all of those can have weighed.
};

/// How many events the kernel has counted so far, sampled or not. All their samples come before it.
struct CountEvent {
  int64_t total = 0;
};

/// Its spans point into memory that is owned by whoever delivers it.
struct Event {
  Nanoseconds time = 0;
  std::variant<SampleEvent, MapEvent, ForkEvent, NameEvent, ExitEvent, LossEvent, AllocationEvent, ReleaseEvent,
               HeapLossEvent, SwitchEvent, WaitEvent, CountEvent>
      what;
};

/// Null if the event has none.
template <class AnyEvent>
auto* snapshot_of(AnyEvent& event) {
  if (auto* allocation = std::get_if<AllocationEvent>(&event.what)) return &allocation->snapshot;
  auto* sample = std::get_if<SampleEvent>(&event.what);
  return sample == nullptr ? nullptr : std::get_if<Snapshot>(&sample->user);
}

/// Calls `visit` with each of the event's spans. Whoever keeps an event copies its bytes through this.
template <class Visit>
void for_each_span(Event& event, Visit visit) {
  if (Snapshot* snapshot = snapshot_of(event)) {
    for (Bytes* part : {&snapshot->registers, &snapshot->stack, &snapshot->chain}) visit(*part);
  }
  auto* sample = std::get_if<SampleEvent>(&event.what);
  if (sample == nullptr) return;
  visit(sample->kernel_frames);
  if (auto* chain = std::get_if<KernelChain>(&sample->user)) visit(chain->addresses);
  if (auto* walk = std::get_if<ForeignWalk>(&sample->user)) visit(walk->addresses);
}

/// Used by the reader thread alone, except where noted.
class EventSource {
 public:
  class Sink {
   public:
    /// The event's spans last only for the call.
    virtual void take(Event&& event) = 0;
    /// False while it is so far behind that a source that can wait should.
    virtual bool has_room() { return true; }
    virtual ~Sink() = default;
  };

  /// Returns when there is much to read, after `timeout`, or on wake().
  virtual void wait(Nanoseconds timeout) = 0;
  /// May be called from any thread.
  virtual void wake() = 0;
  /// Delivers what has happened so far, in time order.
  virtual void drain(Sink& sink) = 0;
  /// After drain(): also delivers what it would have left to add up for longer.
  virtual void flush(Sink& /*sink*/) {}
  /// Stops sampling, and delivers all that is left.
  virtual void finish(Sink& sink) = 0;
  virtual ~EventSource() = default;
};

}  // namespace prof
