// Asks a runtime that writes its map only on request: at once, then at growing intervals, and a last time.
#pragma once

#include <memory>

#include "core/process/helper_program.h"
#include "jit/runtimes/runtime.h"

namespace prof {

class MapRequests {
 public:
  /// The first request is made no sooner than `first`.
  MapRequests(const Runtime& runtime, Nanoseconds first) : runtime_(runtime), next_(first) {}

  /// There have been samples that the last answer may not cover.
  void want() { is_wanted_ = true; }
  void ask_again_by(Nanoseconds time) { next_ = std::min(next_, time); }
  /// Never blocks.
  void poll(const ProcessView& process, Warnings& warnings);
  /// Waits a bounded time for an answer that covers all samples.
  void finish(const ProcessView& process, Warnings& warnings);

  bool has_asked() const { return asking_ != nullptr; }

 private:
  void ask(const ProcessView& process, Warnings& warnings);

  const Runtime& runtime_;
  Nanoseconds next_;
  Nanoseconds interval_ = 2 * kSecond;
  bool is_wanted_ = false;
  std::unique_ptr<HelperProgram> asking_;
};

}  // namespace prof
