// What a source of samples reports, and the seam behind which sources differ.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/base/byte_reader.h"
#include "core/base/clock.h"
#include "core/base/walk_end.h"
#include "core/process/address_space.h"

namespace prof {

struct MapEvent {
  int32_t pid = 0;
  Mapping mapping;
  /// For a file that could not be opened as ELF: runtimes map their jitdump to show where it is.
  std::shared_ptr<const MappedFile> marker;
};

/// A new thread, or a new process if `pid` differs from `parent_pid`.
struct ForkEvent {
  int32_t pid = 0;
  int32_t tid = 0;
  int32_t parent_pid = 0;
  int32_t parent_tid = 0;
};

/// A thread has a new name, perhaps because its process has become another program.
struct NameEvent {
  int32_t pid = 0;
  int32_t tid = 0;
  std::string name;
  bool is_exec = false;
};

struct ExitEvent {
  static constexpr int32_t kAllThreads = 0;

  int32_t pid = 0;
  int32_t tid = 0;
};

/// Memory that a program has been given.
struct Block {
  ProcessAddress address;
  int64_t size = 0;  ///< Unknown when a block that is not a mapping is released.
  bool is_mapping = false;
  bool is_moved = false;  ///< It takes the place of the mapping that was released last.
};

/// The spans point into memory owned by whoever delivers the event.
struct SampleEvent {
  enum class Abi : uint8_t { kNone, k32Bit, k64Bit };

  int32_t pid = 0;
  int32_t tid = 0;
  int64_t weight = 0;
  int64_t count = 1;  ///< 0 if it only says where the thread is about to wait.
  Abi abi = Abi::kNone;
  bool in_kernel = false;
  /// The snapshot is as long as was asked for, so the stack probably goes on.
  bool stack_is_full = false;
  /// The stack was left out because the consumer had fallen behind.
  bool stack_dropped = false;
  bool has_only_chains = false;   ///< It was taken without registers and stack.
  bool is_chain_missing = false;  ///< And without the program's callers either.
  uint64_t register_mask = 0;     ///< perf_event's, for `registers`. 0 stands for the one that prof asks for.
  Bytes chain;                    ///< The program's pc, and then what the kernel found along the frame pointer.
  Bytes kernel_frames;            ///< 64-bit addresses, leaf first.
  Bytes registers;                ///< The user-mode registers as 64-bit words, in perf_event's order for the machine.
  Bytes stack;                    ///< From the stack pointer up.
  Bytes callers;  ///< In place of a stack, another unwinder's walk: an address within each frame's instruction.
  WalkEnd callers_end = WalkEnd::kWhole;
  std::optional<Block> block;  ///< If the sample is of an allocation.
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
  bool is_lost = false;  ///< Only its length is known.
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

struct Event {
  Nanoseconds time = 0;
  std::variant<SampleEvent, MapEvent, ForkEvent, NameEvent, ExitEvent, LossEvent, ReleaseEvent, HeapLossEvent,
               SwitchEvent, WaitEvent>
      what;
};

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
