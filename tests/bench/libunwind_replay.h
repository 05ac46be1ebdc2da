// Walks saved samples with libunwind, as perf does where it is built with that.
#pragma once

#include "tests/support/saved_run.h"

struct unw_addr_space;

namespace prof::test {

class LibunwindReplay {
 public:
  /// `space` must outlive it.
  explicit LibunwindReplay(const AddressSpace& space);

  /// Returns the number of frames.
  size_t walk(const SavedRun::Sample& sample);

 private:
  const AddressSpace& space_;
  std::shared_ptr<unw_addr_space> target_;
};

}  // namespace prof::test
