#include "core/process/scope.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "core/base/error.h"
#include "core/base/text.h"

namespace prof {
namespace {

namespace fs = std::filesystem;

/// The perf_event controller is in the unified hierarchy unless one of the first version has claimed it.
std::string hierarchy_of_perf_event() {
  std::string found = "/sys/fs/cgroup";
  FILE* mounts = setmntent("/proc/self/mounts", "re");
  if (mounts == nullptr) return found;
  while (const mntent* mount = getmntent(mounts)) {
    const std::string_view type = mount->mnt_type;
    const bool has_claimed = type == "cgroup" && hasmntopt(mount, "perf_event") != nullptr;
    if (has_claimed || type == "cgroup2") found = mount->mnt_dir;
    if (has_claimed) break;
  }
  endmntent(mounts);
  return found;
}

bool is_cgroup(const Descriptor& folder) {
  struct statfs status {};
  return folder && fstatfs(folder.get(), &status) == 0 &&
         (status.f_type == CGROUP2_SUPER_MAGIC || status.f_type == CGROUP_SUPER_MAGIC);
}

}  // namespace

Scope::Scope(const std::string& cgroup) {
  const std::string hierarchy = hierarchy_of_perf_event();
  for (const std::string& path : {cgroup, fmt::format("{}/{}", hierarchy, cgroup)}) {
    folder_ = Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (cgroup.empty() || !is_cgroup(folder_)) continue;
    std::error_code ignored;
    path_ = fs::canonical(path, ignored);
    return;
  }
  throw Error(fmt::format("'{}' is not a cgroup", cgroup),
              fmt::format("give a folder under {}, or a path from /proc/PID/cgroup", hierarchy));
}

std::string Scope::short_name() const { return is_machine() ? "[machine]" : std::string(base_name(path_)); }

std::vector<int32_t> Scope::processes() const {
  std::vector<int32_t> pids;
  const auto add = [&](std::string_view number) {
    // Those of other PID namespaces are listed as 0.
    if (const int32_t pid = parse_integer<int32_t>(number).value_or(0); pid > 0) pids.push_back(pid);
  };
  std::error_code error;
  if (is_machine()) {
    for (fs::directory_iterator entry("/proc", error), end; !error && entry != end; entry.increment(error))
      add(entry->path().filename().string());
    std::ranges::sort(pids);
    return pids;
  }
  for (fs::recursive_directory_iterator entry(path_, fs::directory_options::skip_permission_denied, error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string list = entry->path().filename() == "cgroup.procs" ? read_file(entry->path()).value_or("") : "";
    for (std::string_view rest = list; !rest.empty();) add(take_until(rest, '\n'));
  }
  std::ranges::sort(pids);
  pids.erase(std::unique(pids.begin(), pids.end()), pids.end());
  return pids;
}

bool Scope::is_removed() const {
  return !is_machine() && faccessat(folder_.get(), "cgroup.procs", F_OK, 0) != 0 && errno == ENOENT;
}

}  // namespace prof
