// Finds the caller of a thread that is asleep in a function with no frame. /proc gives such a thread's stack pointer
// and pc, and not the link register that holds its return address.
#pragma once

#include "core/base/bounded_cache.h"
#include "core/unwind/cursor.h"
#include "core/unwind/rules/code_rules.h"

namespace prof {

/// The caller's own return address is on the stack, and the call that it follows names the caller. That function counts
/// only if it calls the sleeper's, and keeps its return address at just that place. One thread at a time may use it.
class LostLink {
 public:
  struct Caller {
    /// The return address; or, if the function has several such calls, its start.
    ProcessAddress pc;
    bool is_return_address = true;
    const Rule* rule = nullptr;
    bool makes_tail_calls = false;
  };

  explicit LostLink(CodeRules& code) : code_(code) {}

  /// `cfa` is that of `leaf`, which is in a file.
  std::optional<Caller> caller_of(const WalkTarget& target, const Cursor& cursor, const Frame& leaf, uint64_t cfa);

 private:
  std::optional<Caller> function_returning_to(const WalkTarget& target, ProcessAddress return_address, int32_t height,
                                              const Frame& leaf);
  bool fits_under(const WalkTarget& target, const Cursor& cursor, const Rule& rule, uint64_t sp);
  ProcessAddress past_stub(const WalkTarget& target, ProcessAddress address);

  CodeRules& code_;
  /// By process image, the leaf's pc, the return address and its height on the stack.
  BoundedCache<std::array<uint64_t, 4>, std::optional<Caller>> known_{20'000};
};

}  // namespace prof
