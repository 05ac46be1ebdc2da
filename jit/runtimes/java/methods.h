// The methods that a JVM's frames point to, with their names and lines.
#pragma once

#include "jit/reading/managed_frames.h"
#include "jit/runtimes/java/counters.h"
#include "jit/runtimes/java/java_heap.h"

namespace prof::java {

struct Method {
  uint32_t function = 0;  ///< In ManagedFrames.
  bool is_native = false;
  ProcessRange bytecodes;
  std::vector<std::pair<uint32_t, uint32_t>> lines;  ///< Each from its first bytecode on, in their order.

  /// A negative index stands for the method's entry.
  ManagedFrames::Place place_at(int64_t bytecode_index) const;
  friend bool operator==(const Method&, const Method&) = default;
};

/// A class that is unloaded or redefined leaves its methods' memory to others. So what has been read is believed only
/// while the JVM's counts of unloaded classes and of safepoints stand still, and is otherwise checked for each batch.
class Methods {
 public:
  /// The references must outlive it.
  Methods(const Layout& layout, RemoteMemory& memory, JavaHeap& heap, ManagedFrames& names)
      : layout_(layout), memory_(memory), heap_(heap), names_(names) {}

  /// The one that was at `address` at `time`; null if there was none, or if that is in doubt. It lasts until the next
  /// call.
  const Method* at(uint64_t address, Nanoseconds time);
  /// The one that is there now, whether or not it was at `time`.
  const Method* now_at(uint64_t address, Nanoseconds time) { return find(address, time, true); }
  /// Whether classes have been unloaded since the last look. If so, what has just been read may be of their successors.
  bool notices_unloading();
  /// Whether the JVM has gone while it was unloading classes so often that more must have followed unseen.
  bool has_ended_in_flux(Nanoseconds time) const { return memory_.is_gone() && time - unloading_seen() < kFrequent; }
  Nanoseconds unloading_seen() const { return unloaded_.change_seen(); }

 private:
  static constexpr Nanoseconds kFrequent = kSecond;

  /// Enough to tell apart the methods of classes that are never unloaded.
  struct Identity {
    uint64_t constant_part = 0;
    uint64_t holder = 0;
    uint64_t name = 0;
    uint64_t code_size = 0;
    friend bool operator==(const Identity&, const Identity&) = default;
  };
  struct Known {
    Method method;
    Identity identity;
    Nanoseconds since = 0;    ///< Samples from before this may have met another method here.
    Nanoseconds checked = 0;  ///< The memory's epoch.
    Nanoseconds sampled = 0;  ///< The time of the sample that it was last read for.
    bool is_permanent = false;
  };

  const Method* find(uint64_t address, Nanoseconds time, bool is_for_now);
  std::optional<Method> read(uint64_t address);
  void update(Known& known, Method method);
  Identity identity_at(uint64_t address);
  void read_lines(Method& method);

  const Layout& layout_;
  RemoteMemory& memory_;
  JavaHeap& heap_;
  ManagedFrames& names_;
  absl::flat_hash_map<uint64_t, Known> known_;
  size_t cost_ = 0;

  Nanoseconds watched_ = 0;
  Counters unloaded_{layout_, memory_, {"java.cls.unloadedClasses"}};
  Counters safepoints_{layout_, memory_, {"sun.rt.safepoints"}};
  Nanoseconds frequent_unloading_seen_ = 0;
};

}  // namespace prof::java
