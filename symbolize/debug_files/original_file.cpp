#include "symbolize/debug_files/original_file.h"

#include <elf.h>
#include <sys/stat.h>

#include <deque>
#include <filesystem>

#include "core/binary/finding/elf_layout.h"
#include "core/binary/finding/file_comparison.h"
#include "core/binary/finding/zip_archive.h"

namespace prof {
namespace {

std::unique_ptr<ElfFile> if_original(std::unique_ptr<ElfFile> file, const ElfFile& loaded) {
  return file && file->build_id() == loaded.build_id() && has_same_code(*file, loaded) ? std::move(file) : nullptr;
}

std::unique_ptr<ElfFile> if_original(Bytes content, const ElfFile& loaded) {
  return if_original(ElfFile::open(memory_file(as_text(content)), loaded.path()), loaded);
}

bool is_library_name(std::string_view name) {
  return name.ends_with(".node") || name.find(".so") != std::string_view::npos;
}

std::unique_ptr<ElfFile> search_file(const std::string& path, const ElfFile& loaded) {
  const Descriptor file = open_regular_file(path);
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) return nullptr;
  const MappedRegion region = MappedRegion::read_only(file.get(), static_cast<size_t>(status.st_size));
  const std::string_view content = as_text(region.bytes());
  if (content.starts_with(ELFMAG)) {
    // The program headers are the same in memory as in the file.
    const uint64_t offset = ByteReader(loaded.bytes()).read<Elf64_Ehdr>().e_phoff;
    const std::string_view mark = as_text(slice(loaded.bytes(), offset, 3 * sizeof(Elf64_Phdr)));
    constexpr int kMostTries = 16;
    size_t at = 0;
    for (int tries = 0; tries < kMostTries && (at = content.find(mark, at + 1)) != std::string_view::npos; ++tries) {
      if (auto found = if_original(elf_file_at(region.bytes(), at - offset), loaded)) return found;
    }
  }
  constexpr uint64_t kMostUnpacked = 1 << 30;
  uint64_t unpacked = 0;
  for (const ZipMember& member : zip_members(region.bytes(), is_library_name)) {
    if (member.size < loaded.bytes().size()) continue;
    unpacked += member.size;
    if (unpacked > kMostUnpacked) break;
    if (auto found = if_original(as_bytes(member.unpack()), loaded)) return found;
  }
  return nullptr;
}

std::unique_ptr<ElfFile> search_folder(const std::string& top, const ElfFile& loaded) {
  namespace fs = std::filesystem;
  constexpr int kDeepest = 2;
  int entries_left = 1000;
  for (std::deque<std::pair<fs::path, int>> folders{{top, 0}}; !folders.empty(); folders.pop_front()) {
    std::error_code error;
    for (fs::directory_iterator entry(folders.front().first, error), end; !error && entry != end;
         entry.increment(error)) {
      if (--entries_left < 0) return nullptr;
      std::error_code ignored;
      if (entry->is_symlink(ignored)) continue;
      if (entry->is_directory(ignored)) {
        if (folders.front().second < kDeepest) folders.emplace_back(entry->path(), folders.front().second + 1);
      } else if (entry->file_size(ignored) >= loaded.bytes().size()) {
        if (auto found = if_original(ElfFile::open(entry->path()), loaded)) return found;
      }
    }
  }
  return nullptr;
}

}  // namespace

std::unique_ptr<ElfFile> find_original(const BinaryIdentity& binary) {
  const auto container = binary.container.lock();
  for (const std::string& origin : binary.origins) {
    const std::string path = (container ? container->prefix() : "") + origin;
    std::error_code ignored;
    if (auto found = std::filesystem::is_directory(path, ignored) ? search_folder(path, *binary.elf)
                                                                  : search_file(path, *binary.elf))
      return found;
  }
  return nullptr;
}

}  // namespace prof
