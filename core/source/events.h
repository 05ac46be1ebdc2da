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
  /// More of its stacks, as in stack_pieces.h: the red zone, what lies beyond a page that is not there, and a stack
  /// that it has switched away from.
  Bytes elsewhere;
  Bytes capture;  ///< Its interpreter's frames, as in recipe.h. May be empty.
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
  bool is_belated = false;  ///< It was taken earlier, and does not say where the thread is now.
  uint8_t page_bits = 0;    ///< Of a fault: its page has 2 to that power of bytes. 0 if that is not known.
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

/// A thread that was asleep has been made ready to run.
struct WakeEvent {
  enum class Context : uint8_t {
    kThread,
    kSoftInterrupt,  ///< Work that was put off: the waker's own, as after a send on loopback, or a device's.
    kInterrupt,
  };

  int32_t woken = 0;  ///< Its tid.
  SampleEvent waker;  ///< The thread that was running. Only some have a snapshot.
  Context context = Context::kThread;
  // WaitSource adds these.
  Nanoseconds began = 0;               ///< The wait.
  uint64_t object = 0;                 ///< What it was for, if its call's first argument is an address; else 0.
  bool was_sampled_meanwhile = false;  ///< The waker.
};

/// Time that a thread has spent off the CPU.
struct WaitEvent {
  enum class Ending : uint8_t {
    kUnknown,
    kNotYet,   ///< This is its part so far.
    kOutside,  ///< By none of the recorded threads.
    kWake,     ///< By the thread's latest WakeEvent.
  };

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
  Ending ending = Ending::kUnknown;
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

/// The bytes that the processes of a heap profile have in memory, together.
struct ResidentEvent {
  int64_t anonymous = 0;
  int64_t malloc_areas = 0;  ///< How much of that may lie in glibc's heaps.
  int64_t files = 0;
  int64_t shared = 0;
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
               HeapLossEvent, SwitchEvent, WakeEvent, WaitEvent, CountEvent, ArrivalEvent, ResidentEvent>
      what;
};

/// Null if the event has none.
template <class AnyEvent>
auto* sample_of(AnyEvent& event) {
  auto* wake = std::get_if<WakeEvent>(&event.what);
  return wake != nullptr ? &wake->waker : std::get_if<SampleEvent>(&event.what);
}

/// Likewise.
template <class AnyEvent>
auto* snapshot_of(AnyEvent& event) {
  if (auto* allocation = std::get_if<AllocationEvent>(&event.what)) return &allocation->snapshot;
  auto* sample = sample_of(event);
  return sample == nullptr ? nullptr : std::get_if<Snapshot>(&sample->user);
}

/// Calls `visit` with each of the event's spans. Whoever keeps an event copies its bytes through this.
template <class Visit>
void for_each_span(Event& event, Visit visit) {
  if (Snapshot* snapshot = snapshot_of(event)) {
    for (Bytes* part :
         {&snapshot->registers, &snapshot->stack, &snapshot->chain, &snapshot->elsewhere, &snapshot->capture})
      visit(*part);
  }
  auto* sample = sample_of(event);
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
