// Finds the separate files that hold a binary's symbols and DWARF, and never accepts one from another build.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "core/base/warnings.h"
#include "core/binary/elf_file.h"
#include "core/binary/finding/container_roots.h"
#include "symbolize/debug_files/debuginfod.h"

namespace prof {

/// A binary to be named.
struct BinaryIdentity {
  std::string path;
  std::string build_id;
  const ElfFile* elf = nullptr;  ///< Null if the file itself is not at hand.
  std::weak_ptr<const ContainerRoot> container;
  std::vector<std::string> origins;  ///< As in a Module.
};

/// One thread at a time may use it.
class DebugFiles {
 public:
  DebugFiles(const NamingOptions& options, Warnings& warnings) : options_(options), warnings_(warnings) {}

  /// By build id, then by .gnu_debuglink, then from a server if that was asked for.
  std::unique_ptr<ElfFile> find(const BinaryIdentity& binary);
  /// The file of shared DWARF that dwz made, if `debug_file` refers to one. Warns if it is missing.
  std::unique_ptr<ElfFile> find_supplement(const BinaryIdentity& binary, const ElfFile& debug_file);
  /// The .dwp package for the skeleton units in `debug_file`; null if there is none.
  std::unique_ptr<ElfFile> find_package(const BinaryIdentity& binary, const ElfFile& debug_file);

 private:
  /// Warns if a limit is what keeps it from the file.
  std::unique_ptr<ElfFile> open(const std::string& path);
  void remark_on_other_builds(const BinaryIdentity& binary);
  std::unique_ptr<ElfFile> by_build_id(const BinaryIdentity& binary);
  std::unique_ptr<ElfFile> by_debug_link(const BinaryIdentity& binary, std::string& complaint);
  std::unique_ptr<ElfFile> from_server(const std::string& build_id, const std::string& label);
  std::vector<std::string> roots(const BinaryIdentity& binary) const;
  const std::multimap<std::string, std::string>& files_in_debug_dirs();

  const NamingOptions& options_;
  Warnings& warnings_;
  std::optional<Debuginfod> server_;
  std::optional<std::multimap<std::string, std::string>> scanned_;  ///< Paths by build id.
  bool was_short_ = false;  ///< Of descriptors or memory, in the search in hand.
};

/// The symbols that some distributions keep compressed in .gnu_debugdata. Null if there are none, or they are corrupt.
std::unique_ptr<ElfFile> open_mini_debug_info(const ElfFile& file);

}  // namespace prof
