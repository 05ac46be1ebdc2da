// The JVM's generated code, but for its interpreter: which piece an address lay in, and what that says of itself.
#pragma once

#include <memory>

#include "jit/runtimes/java/methods.h"
#include "jit/runtimes/java/walk/frame_shape.h"

namespace prof::java {

struct Blob {
  enum class Kind : uint8_t {
    kCompiled,
    kNativeWrapper,
    kAdapter,      ///< It moves the arguments between the interpreter's places and compiled code's, and jumps on.
    kHandleEntry,  ///< The interpreter's entry for a method handle.
    kDispatch,     ///< It picks a method, and jumps there.
    kBarrier,      ///< It stands for the outer frames of a virtual thread, which are still in the heap.
    kStub,
  };
  /// An address at which the JVM can say which methods are running.
  struct Safepoint {
    uint32_t offset = 0;  ///< From `code`.
    uint32_t scope = 0;
    std::optional<uint32_t> frame;  ///< In ManagedFrames, once it has been asked for.
  };

  Kind kind = Kind::kStub;
  ProcessRange range;
  uint64_t code = 0;
  int32_t frame_size = 0;    ///< In bytes, with the return address; 0 if it states none.
  uint32_t frame = 0;        ///< In ManagedFrames: its own name, with nothing inlined and no line.
  uint32_t entry_frame = 0;  ///< Likewise for a method, at its first line.
  uint64_t verified_entry = 0;
  uint64_t frame_complete = 0;
  /// A frame that is to be deoptimised returns to one of these, and keeps its true return address in a slot.
  std::array<uint64_t, 2> deopt_handlers{};
  uint32_t original_pc_slot = 0;
  std::vector<Safepoint> safepoints;  ///< By offset.
  uint64_t scopes = 0;
  uint64_t metadata = 0;
  absl::flat_hash_map<uint64_t, FrameShape> shapes;  ///< By address, as far as they have been asked for.

  bool is_method() const { return kind == Kind::kCompiled || kind == Kind::kNativeWrapper; }
  bool is_deopt_handler(uint64_t address) const { return address == deopt_handlers[0] || address == deopt_handlers[1]; }
  /// The first at or after `address`; null if there is none.
  Safepoint* safepoint_from(uint64_t address);
  bool has_safepoint_at(uint64_t address);
};

/// Code is freed and its memory reused, so each piece is looked at again for each batch of samples.
class CodeCache {
 public:
  /// The references must outlive it.
  CodeCache(const Layout& layout, RemoteMemory& memory, Methods& methods, ManagedFrames& names);

  /// Null if there was none at `time`, or if that is in doubt. It lasts until the memory's next epoch.
  Blob* blob_at(uint64_t address, Nanoseconds time);
  /// The methods that are running at a safepoint of `blob`, as an id in ManagedFrames.
  uint32_t frame_at(Blob& blob, Blob::Safepoint& safepoint, Nanoseconds time);
  /// Call it after each RemoteMemory::catch_up().
  void catch_up();

 private:
  struct Heap {
    ProcessRange range;
    uint64_t segment_map = 0;
    uint64_t log2_segment_size = 0;
  };
  /// What tells a piece of code from others that have had its address.
  using Identity = std::array<uint64_t, 3>;
  struct Known {
    Blob blob;
    Identity identity{};
    Nanoseconds checked = 0;  ///< The memory's epoch.
    Nanoseconds since = 0;    ///< Samples from before this may have met other code here.
  };

  std::optional<uint64_t> start_of_blob(uint64_t address);
  /// As it is now; empty if no code starts at `start`. It lasts until the next call.
  Bytes header_at(uint64_t start);
  Identity identity_in(Bytes header, const Blob& blob) const;
  /// Looks at it afresh, and so vouches for what has just been read about it.
  bool is_still_there(const Known& known);
  std::unique_ptr<Known> read(uint64_t start, Nanoseconds time);
  bool read_method(Bytes header, Blob& blob, Nanoseconds time);
  /// For the samples that are left once the JVM has gone.
  bool has_lasted_to_the_end(const Known& known, Nanoseconds time) const;
  /// Marks the code as gone. If it ran lately, its addresses are in doubt for the samples that have been taken so far.
  void retire(Known& known, Nanoseconds time);

  const Layout& layout_;
  RemoteMemory& memory_;
  Methods& methods_;
  ManagedFrames& names_;
  /// Of the collections that are not only of young objects. From Java 20 on, nothing else frees code.
  Counters full_markings_{layout_, memory_, {"sun.gc.collector.1.invocations", "sun.gc.collector.2.invocations"}};
  std::vector<Heap> heaps_;
  std::vector<uint8_t> block_;
  std::map<uint64_t, std::unique_ptr<Known>> known_;  ///< By start.
  absl::flat_hash_map<uint64_t, Known*> recent_;      ///< By granule.
  std::vector<std::unique_ptr<Known>> retired_;       ///< In this epoch.
  std::vector<std::pair<ProcessRange, Nanoseconds>> doubted_;
  Nanoseconds epoch_ = 0;
  size_t cost_ = 0;
  bool has_retired_ = false;
};

}  // namespace prof::java
