// The file systems of processes that do not see prof's own, held open so that they outlast those processes.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "core/base/clock.h"
#include "core/base/descriptor.h"

namespace prof {

struct ContainerRoot {
  Descriptor folder;
  /// When a mount namespace ends, the mounts below its root come off.
  Descriptor mount_namespace;

  /// Goes before a path that the process would use.
  std::string prefix() const { return "/proc/self/fd/" + std::to_string(folder.get()); }
};

/// One thread at a time may use it.
class ContainerRoots {
 public:
  /// The roots in which a file of `pid` may be: none if it shares prof's own, and all that are known if it has gone.
  std::vector<std::shared_ptr<const ContainerRoot>> candidates_for(int32_t pid);
  /// Lets go of those that have not been asked for since `time`, unless one of `running` is in them.
  void release(Nanoseconds time, std::span<const int32_t> running);

 private:
  using Identity = std::array<uint64_t, 3>;
  struct Held {
    std::shared_ptr<const ContainerRoot> root;
    Nanoseconds used = 0;
  };

  static std::optional<Identity> identity_of(const std::string& process);

  const std::optional<Identity> own_ = identity_of("self");
  std::map<Identity, Held> held_;
  /// The latest process that was found to share prof's root, and when. Its libraries come in a burst.
  std::pair<int32_t, Nanoseconds> at_home_;
};

}  // namespace prof
