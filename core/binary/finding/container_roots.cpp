#include "core/binary/finding/container_roots.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

namespace prof {

std::optional<ContainerRoots::Identity> ContainerRoots::identity_of(const std::string& process) {
  struct stat root {};
  struct stat mounts {};
  if (stat(("/proc/" + process + "/root").c_str(), &root) != 0 ||
      stat(("/proc/" + process + "/ns/mnt").c_str(), &mounts) != 0)
    return std::nullopt;
  return Identity{mounts.st_ino, root.st_dev, root.st_ino};
}

std::vector<std::shared_ptr<const ContainerRoot>> ContainerRoots::candidates_for(int32_t pid) {
  constexpr size_t kMostHeld = 128;
  if (pid == at_home_.first && now() - at_home_.second < kMillisecond) return {};
  const std::string process = std::to_string(pid);
  const std::optional<Identity> identity = identity_of(process);
  std::vector<std::shared_ptr<const ContainerRoot>> roots;
  if (!identity) {
    for (const auto& [key, held] : held_) roots.push_back(held.root);
    return roots;
  }
  if (identity == own_) {
    at_home_ = {pid, now()};
    return roots;
  }
  if (!held_.contains(*identity)) {
    ContainerRoot root{Descriptor(open(("/proc/" + process + "/root").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)),
                       Descriptor(open(("/proc/" + process + "/ns/mnt").c_str(), O_RDONLY | O_CLOEXEC))};
    if (!root.folder) return roots;
    if (held_.size() == kMostHeld)
      held_.erase(std::ranges::min_element(held_, {}, [](const auto& entry) { return entry.second.used; }));
    held_[*identity].root = std::make_shared<ContainerRoot>(std::move(root));
  }
  Held& held = held_[*identity];
  held.used = now();
  return {held.root};
}

void ContainerRoots::release(Nanoseconds time, std::span<const int32_t> running) {
  if (held_.empty()) return;
  for (const int32_t pid : running) {
    const auto held = held_.find(identity_of(std::to_string(pid)).value_or(Identity{}));
    if (held != held_.end()) held->second.used = now();
  }
  std::erase_if(held_, [&](const auto& entry) { return entry.second.used < time; });
}

}  // namespace prof
