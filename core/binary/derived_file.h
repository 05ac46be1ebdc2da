// A file in the cache folder that holds what has been worked out from ELF files.
#pragma once

#include "core/base/cache_folder.h"
#include "core/binary/elf_file.h"

namespace prof {

/// It goes by the build id and by the very files, since two programs may share an id. Nothing is kept for a file that
/// has just been built, which is likely to be built again.
class DerivedFile {
 public:
  /// Make it before reading the `sources`, which must outlive it.
  DerivedFile(std::span<const ElfFile* const> sources, std::string_view kind);

  bool may_be_kept() const { return !name_.empty(); }
  std::optional<CachedFile> read() const;
  /// Does nothing if a source has changed meanwhile.
  void write(std::span<const Bytes> pieces) const;

 private:
  std::string stamps() const;

  std::vector<const ElfFile*> sources_;
  std::string stamps_;
  std::string name_;
};

}  // namespace prof
