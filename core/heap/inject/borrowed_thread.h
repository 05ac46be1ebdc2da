// A thread of a stopped process that makes system calls for prof, and then goes on as it was.
#pragma once

#include <memory>

#include "core/heap/inject/stopped_process.h"
#include "core/machine/errand.h"
#include "core/process/address_space.h"

namespace prof {

/// Its code is put where a file's code ends and its last page does not. Its signals are blocked meanwhile.
class BorrowedThread {
 public:
  /// Null if no thread can be borrowed just now. `mappings` are the process's files. Throws Error.
  static std::unique_ptr<BorrowedThread> from(StoppedProcess& process, std::span<const Mapping> mappings);
  BorrowedThread(const BorrowedThread&) = delete;
  BorrowedThread& operator=(const BorrowedThread&) = delete;
  ~BorrowedThread();

  /// An error's number is negated. Throws Error if the thread does not run.
  int64_t call(const SystemCall& call);
  /// Whichever of the four ints at `address` are not negative are closed at the end, even if prof has died.
  void close_later(ProcessAddress address) { descriptors_ = address; }
  void close_now();

 private:
  BorrowedThread(StoppedProcess& process, int32_t tid, const RegisterFile& saved, ProcessAddress room, Bytes code);

  /// Runs it to the end of its next call. False if it has not got there.
  bool finish_call();

  StoppedProcess& process_;
  int32_t tid_;
  RegisterFile saved_;
  uint64_t mask_ = 0;
  ProcessAddress room_;
  std::vector<uint8_t> overwritten_;
  ProcessAddress descriptors_;
  bool is_away_ = false;
};

}  // namespace prof
