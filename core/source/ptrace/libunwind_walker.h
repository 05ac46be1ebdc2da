// Walks a stopped thread with libunwind-ptrace: a second opinion beside prof's own unwinder.
#pragma once

#include <memory>

#include "core/source/thread_capture.h"

namespace prof {

/// The library is loaded only now, since it would take the place of the C++ runtime's own unwinder if it were linked.
class LibunwindWalker {
 public:
  /// Throws Error if it is not installed.
  LibunwindWalker();
  LibunwindWalker(const LibunwindWalker&) = delete;
  LibunwindWalker& operator=(const LibunwindWalker&) = delete;
  ~LibunwindWalker();

  /// Fills in the callers. It ends before the first frame that libunwind would have to guess at.
  void walk(int32_t tid, ThreadCapture& capture) const;

 private:
  struct Library;
  std::unique_ptr<Library> library_;
};

}  // namespace prof
