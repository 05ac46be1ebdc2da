// The BPF program that copies each sample's stacks, loaded into the kernel. Nothing is pinned, so it goes with the last
// descriptor, however prof ends.
#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "core/base/descriptor.h"
#include "core/source/bpf/chunk.h"

struct bpf_object;

namespace prof {

/// Set it up on one thread; from then on it is the reader's, except where noted.
class Copier {
 public:
  static constexpr uint32_t kUsualLimit = 1 << 20;
  static constexpr uint32_t kLargestLimit = 8 << 20;

  /// Throws Error if it cannot be loaded.
  Copier();

  /// How much of a stack it may copy.
  void set_limit(uint32_t limit);
  uint32_t limit() const { return limit_; }
  /// A stack whose top it cannot know was deeper than the `size` that it copied. Any thread may call this.
  void note_cut(size_t size);

  /// For PERF_EVENT_IOC_SET_BPF.
  int program() const { return program_; }
  /// Has it write a CPU's chunks through `output`, an event that feeds that CPU's ring.
  void write_through(int cpu, Descriptor output);

  /// Has it follow `recipe` in the process and in its forks, for as long as the result is kept, which must not be
  /// longer than this.
  std::shared_ptr<void> publish(int32_t pid, const Recipe& recipe);

 private:
  struct Closer {
    void operator()(bpf_object* object) const;
  };

  int map(const char* name) const;
  /// The entry stays for as long as the result is kept.
  std::shared_ptr<void> enter(const char* name, uint64_t key, const void* value);
  void set_blind_limit(uint32_t blind);

  std::unique_ptr<bpf_object, Closer> object_;
  int program_ = -1;
  TaskLayout layout_{};
  uint32_t limit_ = 0;
  std::atomic<uint32_t> blind_limit_ = 0;
  std::map<int, Descriptor> outputs_;
  std::map<std::pair<int, uint64_t>, int> uses_;  ///< Of each key of a map.
};

}  // namespace prof
