// What the kernel says about a process's mappings and open files, and the paths that may lead to those files.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/base/address.h"
#include "core/base/descriptor.h"

namespace prof {

/// It identifies the file by build id, or else by inode.
struct MappedFile {
  static constexpr uint64_t kGone = UINT64_MAX;  ///< An inode that no file has.

  int32_t pid = 0;  ///< 0 if the process is long gone.
  ProcessRange range;
  FileOffset offset;
  std::string path;
  std::string build_id;
  uint64_t inode = 0;
  Nanoseconds since = 0;  ///< When it was mapped, since the Unix epoch; 0 if that is not known.
  std::string copy;       ///< Another path at which the file may be.
  bool is_executable = true;
  bool is_shared = false;  ///< No loader maps a file that way, but JIT compilers do.
  /// If set, this is no news of the mapping itself, but a guess that the file's text has been moved to that range.
  std::optional<ProcessRange> moved_text;
};

/// The lines of /proc/PID/maps.
std::vector<MappedFile> parse_mappings(int32_t pid, std::string_view maps);
std::vector<MappedFile> mappings_of(int32_t pid);

/// Whether a mapping of `file` would show that inode. `stated` is the one that stat gives.
bool is_mapped_as(const Descriptor& file, uint64_t stated, uint64_t inode);

/// Without the remark that the kernel adds to the path of a deleted file.
std::string_view without_deleted_mark(std::string_view path);
inline bool is_deleted(const MappedFile& mapped) { return without_deleted_mark(mapped.path) != mapped.path; }

/// The paths that may lead to the file, best first. One works in any mount namespace, one outlives the process, one
/// takes privilege but outlives the file, and one is an ordinary user's way to a deleted executable.
std::array<std::string, 4> ways_to(const MappedFile& mapped);
/// Whether one of those is the way to the executable, and that has another name than the file.
bool leads_to_another_program(const std::string& way, const MappedFile& mapped);

/// The paths of the files that a process has open, as it sees them, each with the link in /proc that leads to it.
std::vector<std::pair<std::string, std::string>> open_files_of(int32_t pid);

}  // namespace prof
