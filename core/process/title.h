// What a process calls itself in `ps`, and the cgroup and the container that it is in.
#pragma once

#include <string>

namespace prof {

/// From the content of /proc/PID/cmdline: the start of a title that the program has written there, up to where like
/// workers differ. Empty if it has written none.
std::string title_in(std::string_view command);

/// From the content of /proc/PID/cgroup. Empty for the root.
std::string cgroup_in(std::string_view cgroups);

/// The id that Docker, containerd, CRI-O and Podman put into the name of a cgroup. Empty if it has none.
std::string container_in(std::string_view cgroup);

}  // namespace prof
