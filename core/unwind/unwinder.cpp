#include "core/unwind/unwinder.h"

#include "core/unwind/kernel_chain.h"
#include "core/unwind/runtime_frames.h"

namespace prof {

void Unwinder::walk(const WalkTarget& target, const Registers& registers, const StackMemory& memory, Walk& out) {
  Walker(caches_, target, registers, memory, out).run();
  if (target.runtime != nullptr) target.runtime->name(out.frames, registers, memory, target.time);
}

void Unwinder::check_chain(const WalkTarget& target, Bytes addresses, Walk& out) {
  out.frames.clear();
  append_chain(caches_.code, target, addresses, out);
}

}  // namespace prof
