#include "core/binary/finding/vanished_file.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <filesystem>

#include "core/base/text.h"
#include "core/binary/finding/elf_layout.h"

namespace prof {

VanishedFile::VanishedFile(const MappedFile& mapped) : mapped_(mapped) {
  const std::vector<MappedFile> lines = mappings_of(mapped.pid);
  const auto own = std::ranges::find_if(lines, [&](auto& line) { return line.range.contains(mapped.range.start); });
  if (own == lines.end() || (mapped.inode != 0 ? own->inode != mapped.inode
                                               : without_deleted_mark(own->path) != without_deleted_mark(mapped.path)))
    return;
  inode_ = own->inode;
  // Segments may share the first page of the file. The lowest mapping of such a run is the first segment's.
  for (auto line = std::make_reverse_iterator(std::next(own)); line != lines.rend(); ++line) {
    const bool is_start = line->inode == inode_ && line->offset.value == 0;
    if (header_ && !is_start && (line->inode != 0 || line->is_executable)) break;
    if (is_start) header_ = line->range.start;
  }
}

bool VanishedFile::read(ProcessAddress address, std::span<uint8_t> out) const {
  const iovec local{out.data(), out.size()};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the pointer is for the kernel, in another address space.
  const iovec remote{reinterpret_cast<void*>(address.value), out.size()};
  return std::cmp_equal(process_vm_readv(mapped_.pid, &local, 1, &remote, 1, 0), out.size());
}

std::string VanishedFile::descriptor() const {
  if (inode_ == 0) return {};
  for (const auto& [path, link] : open_files_of(mapped_.pid)) {
    struct stat status {};
    if (path.starts_with('/') && path.ends_with(" (deleted)") && stat(link.c_str(), &status) == 0 &&
        status.st_ino == inode_)
      return link;
  }
  return {};
}

std::unique_ptr<ElfFile> VanishedFile::from_memory() const {
  if (!header_) return nullptr;
  const auto reader = [this](ProcessAddress address, std::span<uint8_t> out) { return read(address, out); };
  auto file = ElfFile::open(rebuild_loaded_file(*header_, reader), std::string(without_deleted_mark(mapped_.path)));
  return file && (mapped_.build_id.empty() || file->build_id() == mapped_.build_id) ? std::move(file) : nullptr;
}

bool VanishedFile::is_data() const {
  std::array<uint8_t, SELFMAG> magic{};
  return inode_ != 0 && (!header_ || (read(*header_, magic) && as_text(magic) != ELFMAG));
}

std::vector<std::string> VanishedFile::origins() const {
  constexpr size_t kMost = 1000;
  const auto link = [&](const char* name) {
    std::error_code gone;
    return std::filesystem::read_symlink(fmt::format("/proc/{}/{}", mapped_.pid, name), gone).string();
  };
  const std::string program = link("exe");
  std::vector<std::string> origins;
  const auto add = [&](const std::string& path) {
    if (path.size() > 1 && path.starts_with('/') && origins.size() < kMost && std::ranges::count(origins, path) == 0)
      origins.push_back(path);
  };
  add(program);
  for (const auto& [path, descriptor] : open_files_of(mapped_.pid)) add(path);
  for (const std::string& folder : {link("cwd"), directory_name(program), directory_name(mapped_.path)}) add(folder);
  return origins;
}

}  // namespace prof
