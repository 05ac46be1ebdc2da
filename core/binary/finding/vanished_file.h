// What a live process still has of a mapped file that no path leads to: a memfd, or a file that has been deleted.
#pragma once

#include "core/binary/elf_file.h"
#include "core/binary/mapped_file.h"

namespace prof {

class VanishedFile {
 public:
  explicit VanishedFile(const MappedFile& mapped);

  /// A link in /proc to a descriptor that the process has kept open; empty if it has none.
  std::string descriptor() const;
  /// As much of it as is loaded. Null if that is no ELF file, or cannot be read.
  std::unique_ptr<ElfFile> from_memory() const;
  /// Whether the process's memory shows that it is no ELF file.
  bool is_data() const;
  /// The folders and files from which it may have been unpacked, as the process sees them.
  std::vector<std::string> origins() const;

 private:
  bool read(ProcessAddress address, std::span<uint8_t> out) const;

  const MappedFile& mapped_;
  uint64_t inode_ = 0;                    ///< 0 if it is no longer mapped.
  std::optional<ProcessAddress> header_;  ///< Where its first byte is mapped.
};

}  // namespace prof
