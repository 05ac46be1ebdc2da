// libdw's own stack walker on saved samples: an oracle for prof's, and the baseline for its speed.
#pragma once

#include "tests/support/saved_run.h"

struct Dwfl;

namespace prof::test {

class DwflWalker {
 public:
  explicit DwflWalker(const AddressSpace& space);
  DwflWalker(const DwflWalker&) = delete;
  DwflWalker& operator=(const DwflWalker&) = delete;
  ~DwflWalker();

  /// The pc of each frame, leaf first, and whether libdw ended without an error.
  bool walk(const SavedRun::Sample& sample, std::vector<ProcessAddress>& frames);

 private:
  Dwfl* dwfl_;
  const SavedRun::Sample* sample_ = nullptr;
};

}  // namespace prof::test
