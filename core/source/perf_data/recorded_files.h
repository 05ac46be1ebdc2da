// Decides whether the files that are on this machine now are the ones that a perf.data's processes had mapped.
#pragma once

#include <functional>
#include <optional>

#include "core/binary/module_table.h"
#include "core/source/perf_data/header.h"

namespace prof {

/// Where `perf record` keeps its copy of the file with this build id. `kind` is elf, vdso or kallsyms.
std::string perfs_copy_of(const std::string& build_id, std::string_view kind);

/// The build id settles it. perf gives one only for files that samples fell in, and none at all in a pipe or a
/// truncated file; such a file must have the same inode, and be older than the mapping.
class RecordedFiles {
 public:
  /// `header` must outlive it. `scan` is called at most once, for times that the header lacks.
  RecordedFiles(const PerfDataHeader& header, std::function<PerfDataHeader::Span()> scan)
      : header_(header), scan_(std::move(scan)) {}

  /// Makes `mapped` say what a ModuleTable is to check, and keeps that out of /proc, where the pid is another's by now.
  void amend(MappedFile& mapped, uint64_t generation, Nanoseconds time);

 private:
  struct Found {
    uint64_t inode = 0;
    uint32_t generation = 0;  ///< 0 if the file system does not tell.
    Nanoseconds created = 0;
    Nanoseconds changed = 0;
    bool is_elf = false;

    /// Either may be 0 if it is not known.
    bool has(uint64_t other_inode, uint64_t other_generation) const {
      return (other_inode == 0 || other_inode == inode) &&
             (other_generation == 0 || generation == 0 || other_generation == generation);
    }
  };

  const std::optional<Found>& look_at(const std::string& path);
  bool has_changed_since(const Found& found, Nanoseconds time);
  std::string listed_build_id(const MappedFile& mapped, uint64_t generation, Nanoseconds time);

  const PerfDataHeader& header_;
  std::function<PerfDataHeader::Span()> scan_;
  std::optional<PerfDataHeader::Span> samples_;
  std::map<std::string, std::optional<Found>> found_;
};

}  // namespace prof
