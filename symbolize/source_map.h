// Source lines and inlined calls, from DWARF. Only the units that hold an address asked about are read.
#pragma once

#include <memory>

#include "core/base/warnings.h"
#include "core/elf/dwarf_file.h"
#include "symbolize/naming.h"

namespace prof {

/// One thread at a time may use it.
class SourceMap {
 public:
  /// Null, with a warning, if the DWARF cannot be read. `supplement` is dwz's shared file, or null. The files must
  /// outlive the result.
  static std::unique_ptr<SourceMap> open(const ElfFile& file, const ElfFile* supplement, Warnings& warnings);
  SourceMap(const SourceMap&) = delete;
  SourceMap& operator=(const SourceMap&) = delete;
  ~SourceMap();

  /// Empty if no unit covers the address. The last frame's name is empty if the unit does not describe the function.
  SourceFrames frames_at(ElfAddress address, bool inlines, bool lines);

  size_t units_read() const;

 private:
  class Index;
  explicit SourceMap(std::unique_ptr<Index> index);

  std::unique_ptr<Index> index_;
};

}  // namespace prof
