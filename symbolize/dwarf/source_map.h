// Source lines and inlined calls, from DWARF. Only the units that hold an address asked about are read.
#pragma once

#include <memory>

#include "core/base/warnings.h"
#include "core/binary/dwarf_file.h"
#include "symbolize/naming.h"

namespace prof {

/// One thread at a time may use it. Its functions throw std::bad_alloc while there is still some memory left.
class SourceMap {
 public:
  /// Called at most once, when a .dwo file is not where it was built.
  using PackageFinder = std::function<std::unique_ptr<ElfFile>()>;

  /// Null, with a warning, if the DWARF cannot be read. `supplement` is dwz's shared file, or null. The files must
  /// outlive the result.
  static std::unique_ptr<SourceMap> open(const ElfFile& file, const ElfFile* supplement, Warnings& warnings,
                                         PackageFinder find_package = {}, Sparseness sparseness = {128 << 20});
  SourceMap(const SourceMap&) = delete;
  SourceMap& operator=(const SourceMap&) = delete;
  ~SourceMap();

  /// Does now what would otherwise hold up the first answers about a large file.
  void read_ahead();

  /// Empty if no unit covers the address. The last frame's name is empty if the unit does not describe the function.
  /// With `is_folded`, the lines of several functions are taken to share the address.
  SourceFrames frames_at(ElfAddress address, bool inlines, bool lines, bool is_folded = false);
  /// Whether some unit has the source of a function by that name, outside any namespace. This reads them all.
  bool defines(std::string_view name);

  /// Addresses that are asked about in the order of their places take least time and memory.
  uint64_t place_of(ElfAddress address);

  size_t units_held() const;

 private:
  class Index;
  explicit SourceMap(std::unique_ptr<Index> index);

  std::unique_ptr<Index> index_;
};

}  // namespace prof
