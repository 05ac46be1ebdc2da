#include "core/perf_data/recorded_files.h"

#include <fmt/core.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

namespace prof {

std::string perfs_copy_of(const std::string& build_id, std::string_view kind) {
  const char* home = getenv("HOME");
  if (home == nullptr || build_id.size() < 3) return "";
  return fmt::format("{}/.debug/.build-id/{}/{}/{}", home, build_id.substr(0, 2), build_id.substr(2), kind);
}

const std::optional<RecordedFiles::Found>& RecordedFiles::look_at(const std::string& path) {
  const auto [known, is_new] = found_.try_emplace(path);
  const Descriptor file = is_new && path.starts_with('/') ? open_regular_file(path) : Descriptor();
  if (struct stat status{}; file && fstat(file.get(), &status) == 0) {
    long generation = 0;
    ioctl(file.get(), FS_IOC_GETVERSION, &generation);
    known->second = {status.st_ino, static_cast<uint32_t>(generation), from_timespec(status.st_mtim),
                     starts_as_elf(file)};
  }
  return known->second;
}

bool RecordedFiles::is_from_this_kernel() const {
  utsname here{};
  uname(&here);
  return header_.machine.empty() || (header_.machine == here.machine && header_.kernel_release == here.release);
}

void RecordedFiles::amend(MappedFile& mapped, uint64_t generation, Nanoseconds time) {
  mapped.pid = 0;
  const std::optional<Found>& found = look_at(mapped.path);
  // perf went on at least until the last sample, so the mapping was made no later than this.
  const Nanoseconds latest = header_.written - (time > 0 ? std::max<Nanoseconds>(header_.last_sample - time, 0) : 0);
  const bool is_newer = found && header_.written != 0 && found->modified > latest;
  // perf reads the build ids at its end, and so gets the wrong one of a file that was replaced before that.
  const bool was_replaced_meanwhile =
      (is_newer && found->modified <= header_.written) || without_deleted_mark(mapped.path) != mapped.path;
  if (const auto listed = header_.build_ids.find(mapped.path);
      mapped.build_id.empty() && listed != header_.build_ids.end() && !was_replaced_meanwhile) {
    mapped.build_id = listed->second;
  }
  const bool is_vdso = mapped.path == "[vdso]";
  if (!mapped.build_id.empty()) {
    mapped.copy = perfs_copy_of(mapped.build_id, is_vdso ? "vdso" : "elf");
  } else if (is_vdso) {
    mapped.inode = is_from_this_kernel() ? 0 : MappedFile::kGone;
  } else if (found && !found->is_elf) {  // A jitdump, which is meant to change.
    mapped.inode = found->inode;
  } else {
    const bool is_same = found && !is_newer && (mapped.inode == 0 || mapped.inode == found->inode) &&
                         (generation == 0 || found->generation == 0 || found->generation == generation);
    mapped.inode = is_same ? found->inode : MappedFile::kGone;
  }
}

}  // namespace prof
