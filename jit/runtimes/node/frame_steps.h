// The steps out of V8's frames that need no reading of instructions, or that a stripped file does not allow.
#pragma once

#include "core/unwind/runtime_frames.h"
#include "jit/runtimes/node/builtins.h"
#include "jit/runtimes/node/known_code.h"

namespace prof::node {

class FrameSteps {
 public:
  /// All must outlive it.
  FrameSteps(const Architecture& architecture, Builtins& builtins, const KnownCode& code)
      : architecture_(architecture), builtins_(builtins), code_(code) {}

  /// Null leaves the frame to the walker. Every call must get the same `rules`.
  const Rule* rule_at(const RuntimeFrames::Position& position, RuleSet& rules);

 private:
  using Position = RuntimeFrames::Position;

  const Rule* in_builtin(const Position& position);
  const Rule* in_code_page(const Position& position);
  bool may_lack_frame(const Position& position);
  bool is_code(ProcessAddress address) { return code_.is_in_code_page(address) || builtins_.at(address) != nullptr; }

  const Architecture& architecture_;
  Builtins& builtins_;
  const KnownCode& code_;
  const Rule* with_frame_ = nullptr;
  const Rule* without_frame_ = nullptr;
};

}  // namespace prof::node
