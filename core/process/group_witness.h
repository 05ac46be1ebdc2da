// Tells a signal sent to the whole process group from one sent to prof alone.
#pragma once

#include <cstdint>

#include "core/base/descriptor.h"

namespace prof {

/// The kernel describes kill(pid) and kill(-group) alike. The first must be passed on to the command, and the second
/// must not, or the command would get it twice. So an idle child stays in the group and is asked whether it got the
/// signal too. Make it before any thread, with the signals of interest already blocked.
class GroupWitness {
 public:
  GroupWitness();
  GroupWitness(const GroupWitness&) = delete;
  GroupWitness& operator=(const GroupWitness&) = delete;
  ~GroupWitness();

  bool also_received(int signal_number);

 private:
  int32_t pid_ = -1;
  Descriptor channel_;
};

}  // namespace prof
