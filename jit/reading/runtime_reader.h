// What reads one process's runtime from outside, and how it comes to be.
#pragma once

#include <memory>

#include "core/process/recipe.h"
#include "core/unwind/runtime_frames.h"
#include "jit/reading/managed_frames.h"
#include "jit/reading/remote_memory.h"

namespace prof {

class RuntimeReader : public RuntimeFrames {
 public:
  /// All that a sample has kept of its moment.
  struct Instant {
    Bytes capture;
    const Registers& sampled;
    const StackMemory& stack;
    Nanoseconds time = 0;
  };

  /// Adds an interpreter's captured frames to a finished walk. Returns whether that took the live process.
  virtual bool weave(const Instant& /*instant*/, Walk& /*walk*/) { return false; }
  /// What the runtime called a thread at about `time`; empty if that is not known. `own_tid` is its id in the process's
  /// PID namespace. The result lasts until the next call.
  virtual std::string_view name_of_thread(int32_t /*own_tid*/, std::string_view /*kernels_name*/,
                                          Nanoseconds /*time*/) {
    return {};
  }
};

struct ReaderInputs {
  /// Of the runtime's own files, in the order of their addresses. A reader may keep the ELF files that they point to.
  std::span<const Mapping> mappings;
  const Architecture& architecture;
  /// Both outlast the reader.
  RemoteMemory& memory;
  ManagedFrames& names;
};

/// With neither a reader nor a refusal, the runtime has not started yet.
struct ReaderOpening {
  std::unique_ptr<RuntimeReader> reader;
  std::string version;  ///< As in "HotSpot 17"; empty if it is not known.
  std::string refusal;  ///< Why it cannot be read, as a clause.
};

}  // namespace prof
