#include "cli/commands/shim_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/cache_folder.h"
#include "core/base/embedded.h"
#include "core/base/error.h"
#include "core/binary/elf_file.h"
#include "core/heap/wire.h"

PROF_EMBED(carried_shim, PROF_SHIM_FILE)

namespace prof {
namespace {

/// Whether only root, this user and prof's owner can have put it there. prof itself may well be in /tmp.
bool is_trusted(const std::filesystem::path& file) {
  struct stat program {};
  struct stat status {};
  if (stat("/proc/self/exe", &program) != 0) return false;
  for (std::filesystem::path part = file; part.has_relative_path(); part = part.parent_path()) {
    if (lstat(part.c_str(), &status) != 0) return false;
    if (status.st_uid != 0 && status.st_uid != geteuid() && status.st_uid != program.st_uid) return false;
  }
  return true;
}

/// Beside the program in a build tree, or in the library folder of its installation; empty if it is in neither.
std::string installed_shim(const std::string& build_id) {
  std::error_code ignored;
  const std::filesystem::path home = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  for (const std::filesystem::path& folder : {home, (home / PROF_SHIM_FOLDER).lexically_normal()}) {
    const std::filesystem::path path = folder / wire::kShimName;
    const std::unique_ptr<ElfFile> file = is_trusted(path) ? ElfFile::open(path) : nullptr;
    if (file && file->build_id() == build_id) return file->path();
  }
  return {};
}

}  // namespace

// A file of its own serves the programs that start after prof has ended, or under another user. Failing that, they all
// reach a descriptor, which stays open until prof exits.
std::string path_of_shim() {
  const Bytes carried = carried_shim();
  Descriptor copy(memfd_create(wire::kShimName, MFD_CLOEXEC));
  const int lasting = copy && write_all(copy.get(), as_text(carried)) ? fcntl(copy.get(), F_DUPFD_CLOEXEC, 0) : -1;
  const std::unique_ptr<ElfFile> own = lasting >= 0 ? ElfFile::open(std::move(copy), wire::kShimName) : nullptr;
  if (!own) throw Error("cannot unpack the shim: " + errno_text(errno), "check `ulimit -f` and `ulimit -n`");

  // The loader splits LD_PRELOAD at these, and has no escape for them.
  const auto serves = [](const std::string& path) {
    return !path.empty() && path.find_first_of(" :$") == std::string::npos;
  };
  std::string path = installed_shim(own->build_id());
  if (!serves(path)) path = publish_library("shim-" + own->build_id(), wire::kShimName, carried);
  return serves(path) ? path : fmt::format("/proc/{}/fd/{}", getpid(), lasting);
}

}  // namespace prof
