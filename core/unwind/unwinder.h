// Walks a stack: registers and bytes in, frames out.
#pragma once

#include "core/unwind/walker.h"

namespace prof {

/// It keeps the rules of every file that it has walked through. One thread at a time may use it.
class Unwinder {
 public:
  explicit Unwinder(const Architecture& architecture) : caches_{CodeRules(architecture)} {}

  /// Replaces the content of `out`, whose storage is reused. There is always at least the leaf.
  void walk(const WalkTarget& target, const Registers& registers, const StackMemory& memory, Walk& out);
  /// Likewise, from a pc and the return addresses along the frame pointer. It keeps as many as are proved.
  void check_chain(const WalkTarget& target, Bytes addresses, Walk& out);

  // As in CodeRules.
  bool may_have_called(const Frame& caller, const Frame& callee) {
    return caches_.code.may_have_called(caller, callee);
  }
  bool is_planted(const Mapping* mapping, ProcessAddress address) { return caches_.code.is_planted(mapping, address); }
  void forget_image(uint32_t image) { caches_.code.forget_image(image); }
  void forget_module(uint32_t id) { caches_.code.forget_module(id); }
  void save_rules() { caches_.code.save(); }
  void trim() { caches_.code.trim(); }

 private:
  WalkerCaches caches_;
};

}  // namespace prof
