// Asks one running process to write the names of its generated code.
#pragma once

#include "core/base/warnings.h"
#include "jit/process_view.h"

namespace prof {

/// Whatever it has switched on is switched off when it is destroyed.
class MapRequests {
 public:
  /// It only looks, and asks nothing.
  virtual bool can_ask(const ProcessView& process) = 0;
  /// There have been samples that the last answer may not cover.
  void want() { is_wanted_ = true; }
  virtual void ask_again_by(Nanoseconds /*time*/) {}
  /// Never blocks.
  virtual void poll(const ProcessView& process, Warnings& warnings) = 0;
  /// Waits a bounded time for an answer that covers all samples.
  virtual void finish(const ProcessView& process, Warnings& warnings) = 0;
  virtual bool has_asked() const = 0;
  virtual ~MapRequests() = default;

 protected:
  bool is_wanted_ = false;
};

}  // namespace prof
