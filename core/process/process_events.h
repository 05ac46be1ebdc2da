// The changes that a process goes through.
#pragma once

#include <string>

#include "core/process/address_space.h"

namespace prof {

struct MapEvent {
  int32_t pid = 0;
  Mapping mapping;
  /// For a file that could not be opened as ELF: runtimes map their jitdump to show where it is.
  std::shared_ptr<const MappedFile> marker;
};

/// A new thread, or a new process if `pid` differs from `parent_pid`.
struct ForkEvent {
  int32_t pid = 0;
  int32_t tid = 0;
  int32_t parent_pid = 0;
  int32_t parent_tid = 0;
};

/// A thread has a new name, perhaps because its process has become another program.
struct NameEvent {
  int32_t pid = 0;
  int32_t tid = 0;
  std::string name;
  bool is_exec = false;
};

/// A process that was running has been attached to, since the recording began.
struct ArrivalEvent {
  int32_t pid = 0;
};

struct ExitEvent {
  static constexpr int32_t kAllThreads = 0;

  int32_t pid = 0;
  int32_t tid = 0;
};

}  // namespace prof
