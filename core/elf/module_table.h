// The files that processes have mapped as code, each opened once and checked to be the one that was mapped.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/base/address.h"
#include "core/elf/container_roots.h"
#include "core/elf/elf_file.h"

namespace prof {

struct Module {
  uint32_t id = 0;
  std::string path;  ///< As the process saw it.
  std::string build_id;
  std::unique_ptr<ElfFile> elf;                  ///< Null if the file could not be had.
  std::string problem;                           ///< Why it could not.
  std::weak_ptr<const ContainerRoot> container;  ///< Where its debug files may be.
};

/// What the kernel says about an executable mapping. It identifies the file by build id, or else by inode.
struct MappedFile {
  static constexpr uint64_t kGone = UINT64_MAX;  ///< An inode that no file has.

  int32_t pid = 0;  ///< 0 if the process is long gone.
  ProcessRange range;
  FileOffset offset;
  std::string path;
  std::string build_id;
  uint64_t inode = 0;
  std::string copy;  ///< Another path at which the file may be.
};

bool starts_as_elf(const Descriptor& file);

/// Without the remark that the kernel adds to the path of a deleted file.
std::string_view without_deleted_mark(std::string_view path);

/// The paths that may lead to the file, best first. The first two work in any mount namespace; the next outlives the
/// process; the last is an ordinary user's only way to a deleted executable.
std::array<std::string, 4> ways_to(const MappedFile& mapped);

/// Safe to use from any thread. A Module never changes, and lives until it is released. Ids are not reused.
class ModuleTable {
 public:
  /// Null for code that is in no ELF file: anonymous memory, and the data files that JIT compilers map.
  const Module* open(const MappedFile& mapped);

  const Module& at(uint32_t id) const;

  /// Gives up the modules that have not been opened since `time` and are not `in_use`, and likewise the containers that
  /// none of `running` is in.
  std::vector<std::unique_ptr<Module>> release(Nanoseconds time, const std::function<bool(uint32_t id)>& in_use,
                                               std::span<const int32_t> running);

 private:
  struct Entry {
    std::unique_ptr<Module> module;
    Nanoseconds opened = 0;
    size_t copied_bytes = 0;
  };

  const Module* find_or_open(const MappedFile& mapped);
  const Module* open_vdso(const MappedFile& mapped);
  const Module* add(const std::string& key, Module module);
  Descriptor protect_from_overwrite(Descriptor file, const std::string& path) const;

  mutable std::mutex mutex_;
  std::map<uint32_t, Entry> modules_;
  uint32_t next_id_ = 0;
  std::map<std::string, const Module*> by_identity_;
  ContainerRoots containers_;
  size_t copied_bytes_ = 0;
};

}  // namespace prof
