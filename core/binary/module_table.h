// The files that processes have mapped as code, each opened once and checked to be the one that was mapped.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "core/base/address.h"
#include "core/binary/elf_file.h"
#include "core/binary/finding/container_roots.h"
#include "core/binary/mapped_file.h"

namespace prof {

struct Module {
  uint32_t id = 0;
  std::string path;  ///< As the process saw it.
  std::string build_id;
  std::unique_ptr<ElfFile> elf;                  ///< Null if the file could not be had.
  std::string problem;                           ///< Why it could not, and the fix if there is one.
  std::weak_ptr<const ContainerRoot> container;  ///< Where its debug files may be.
  FileOffset start;                              ///< In the archive that it was mapped from.
  /// If `elf` is only what a process had loaded of it: the folders and files in which the whole may be.
  std::vector<std::string> origins;
};

bool starts_as_elf(const Descriptor& file);

/// Safe to use from any thread. A Module never changes, and lives until it is released. Ids are not reused.
class ModuleTable {
 public:
  /// Null for code that is in no ELF file: anonymous memory, and the data files that JIT compilers map.
  const Module* open(const MappedFile& mapped);

  /// Says what file prof itself has mapped at `path`. `image` must outlive this.
  void supply(const std::string& path, Bytes image);

  const Module& at(uint32_t id) const;

  /// Moves into `released` the modules that have not been opened since `time` and are not `in_use`, and gives up the
  /// containers that none of `running` is in.
  void release(Nanoseconds time, const std::function<bool(const Module&)>& in_use, std::span<const int32_t> running,
               std::vector<std::shared_ptr<const Module>>& released);

 private:
  struct Entry {
    std::shared_ptr<const Module> module;
    Nanoseconds opened = 0;
    size_t copied_bytes = 0;
  };

  class Search;

  const Module* open_vdso(const MappedFile& mapped);
  const Module* open_supplied(const std::string& path, Bytes image);
  const Module* add(const std::string& key, Module module);

  mutable std::mutex mutex_;
  std::map<uint32_t, Entry> modules_;
  uint32_t next_id_ = 0;
  std::map<std::string, const Module*> by_identity_;
  std::set<std::string> data_files_;  ///< Deleted files that have turned out not to be ELF.
  std::map<std::string, Bytes, std::less<>> supplied_;
  ContainerRoots containers_;
  size_t copied_bytes_ = 0;
};

}  // namespace prof
