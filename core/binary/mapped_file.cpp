#include "core/binary/mapped_file.h"

#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "core/base/mapped_region.h"
#include "core/base/text.h"

namespace prof {
namespace {

std::string program_link(int32_t pid) { return fmt::format("/proc/{}/exe", pid); }

}  // namespace

std::vector<MappedFile> parse_mappings(int32_t pid, std::string_view maps) {
  const auto hex = [](std::string_view word) { return parse_integer<uint64_t>(word, 16).value_or(0); };
  std::vector<MappedFile> mappings;
  while (!maps.empty()) {
    std::string_view line = take_until(maps, '\n');
    MappedFile& mapped = mappings.emplace_back(MappedFile{.pid = pid});
    mapped.range.start = {hex(take_until(line, '-'))};
    mapped.range.end = {hex(take_word(line))};
    const std::string_view rights = take_word(line);
    mapped.is_executable = rights.find('x') != std::string_view::npos;
    mapped.is_shared = rights.ends_with('s');
    mapped.offset = {hex(take_word(line))};
    take_word(line);  // The device.
    mapped.inode = parse_integer<uint64_t>(take_word(line)).value_or(0);
    mapped.path = line.substr(std::min(line.size(), line.find_first_not_of(' ')));
  }
  return mappings;
}

std::vector<MappedFile> mappings_of(int32_t pid) {
  return parse_mappings(pid, read_file(fmt::format("/proc/{}/maps", pid)).value_or(""));
}

// Before Linux 6.8, a mapping shows the inode of the layer's file, and stat the one that it had before it was copied
// up.
bool is_mapped_as(const Descriptor& file, uint64_t stated, uint64_t inode) {
  struct statfs system {};
  if (stated == inode) return true;
  if (fstatfs(file.get(), &system) != 0 || system.f_type != OVERLAYFS_SUPER_MAGIC) return false;
  const MappedRegion page = MappedRegion::read_only(file.get(), 1);
  return std::ranges::any_of(mappings_of(getpid()), [&](const MappedFile& own) {
    return own.range.start.value == reinterpret_cast<uintptr_t>(page.bytes().data()) && own.inode == inode;
  });
}

std::string_view without_deleted_mark(std::string_view path) {
  constexpr std::string_view kMark = " (deleted)";
  return path.substr(0, path.size() - (path.ends_with(kMark) ? kMark.size() : 0));
}

std::array<std::string, 4> ways_to(const MappedFile& mapped) {
  const std::string path(without_deleted_mark(mapped.path));
  const std::string in_root = fmt::format("/proc/{}/root{}", mapped.pid, path);
  const std::string as_mapped =
      fmt::format("/proc/{}/map_files/{:x}-{:x}", mapped.pid, mapped.range.start.value, mapped.range.end.value);
  const std::string program = program_link(mapped.pid);
  // What is at a deleted file's path now is another file, even if it has the same build id.
  return is_deleted(mapped) ? std::array{as_mapped, program, in_root, path}
                            : std::array{in_root, as_mapped, path, program};
}

bool leads_to_another_program(const std::string& way, const MappedFile& mapped) {
  if (way != program_link(mapped.pid)) return false;
  std::error_code gone;
  const std::string program = std::filesystem::read_symlink(way, gone);
  return base_name(without_deleted_mark(program)) != base_name(without_deleted_mark(mapped.path));
}

std::vector<std::pair<std::string, std::string>> open_files_of(int32_t pid) {
  std::vector<std::pair<std::string, std::string>> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/fd", pid), error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code closed;
    files.emplace_back(std::filesystem::read_symlink(*entry, closed), entry->path());
  }
  return files;
}

}  // namespace prof
