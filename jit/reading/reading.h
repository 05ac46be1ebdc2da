// The reading of one process's runtime: it is tried until the runtime has started, and then holds the reader.
#pragma once

#include "core/process/process_table.h"
#include "jit/runtimes/runtime.h"

namespace prof {

/// One thread at a time may use it.
class Reading {
 public:
  /// The runtime must have `open_reader`, and was recognised by the file `module`. `names` must outlive it.
  Reading(const Runtime& runtime, std::string_view module, int32_t pid, ManagedFrames& names)
      : runtime_(runtime), module_(module), pid_(pid), names_(names) {}

  /// Null if the runtime has not started by `time`, or cannot be read.
  RuntimeReader* reader(const AddressSpace& space, Nanoseconds time);
  /// Drops the reader, and with it every id that it holds. The next sample opens another.
  void start_afresh() { opening_.reader.reset(); }
  /// As the latest attempt has left it.
  const ReaderOpening& opening() const { return opening_; }

  /// What the runtime calls a thread; empty if that is not known. It lasts until the next call.
  std::string_view name_of_thread(int32_t tid, std::string_view kernels_name, Nanoseconds time);
  void forget_thread(int32_t tid) { own_tids_.erase(tid); }

 private:
  void open(const AddressSpace& space);

  const Runtime& runtime_;
  std::string module_;
  int32_t pid_;
  ManagedFrames& names_;
  Nanoseconds tried_ = INT64_MIN;
  std::optional<RemoteMemory> memory_;
  ReaderOpening opening_;
  std::optional<bool> has_own_namespace_;
  absl::flat_hash_map<int32_t, int32_t> own_tids_;
};

/// Whether prof will be allowed to read the memory of a command that it starts.
bool may_read_descendants();

}  // namespace prof
