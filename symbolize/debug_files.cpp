#include "symbolize/debug_files.h"

#include <fmt/core.h>
#include <libdeflate.h>
#include <lzma.h>

#include <array>
#include <filesystem>

#include "core/base/text.h"
#include "core/elf/dwarf_file.h"

namespace prof {
namespace {

constexpr std::string_view kSystemRoot = "/usr/lib/debug";

bool is_build_id(const std::string& text) {
  return text.size() >= 4 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool has_dwarf(const ElfFile& file) { return DwarfFile::offers(file, DwarfFile::Purpose::kSource); }

/// Adds `path` as the binary's process would find it, and as prof does.
void add_both_views(std::vector<std::string>& paths, const BinaryIdentity& binary, const std::string& path) {
  if (const auto container = binary.container.lock(); container && path.starts_with('/'))
    paths.push_back(container->prefix() + path);
  paths.push_back(path);
}

}  // namespace

std::vector<std::string> DebugFiles::roots(const BinaryIdentity& binary) const {
  std::vector<std::string> roots = options_.debug_dirs;
  add_both_views(roots, binary, std::string(kSystemRoot));
  return roots;
}

// People put debug files and unstripped binaries in a folder under any name, so the ones they point to are searched.
const std::multimap<std::string, std::string>& DebugFiles::files_in_debug_dirs() {
  namespace fs = std::filesystem;
  constexpr size_t kMostFiles = 100'000;
  if (scanned_) return *scanned_;
  scanned_.emplace();
  for (const std::string& folder : options_.debug_dirs) {
    std::error_code error;
    size_t seen = 0;
    for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error), end;
         !error && entry != end && ++seen <= kMostFiles; entry.increment(error)) {
      if (entry->path().filename() == ".build-id") entry.disable_recursion_pending();
      if (const auto file = ElfFile::open(entry->path())) scanned_->emplace(file->build_id(), entry->path());
    }
    if (seen > kMostFiles) {
      warnings_.add(
          fmt::format("only the first {} files in {} were searched; name a smaller folder", kMostFiles, folder));
    }
  }
  return *scanned_;
}

std::unique_ptr<ElfFile> DebugFiles::by_build_id(const BinaryIdentity& binary, const std::string& build_id) {
  if (!is_build_id(build_id)) return nullptr;
  for (const std::string& root : roots(binary)) {
    const std::string path = fmt::format("{}/.build-id/{}/{}.debug", root, build_id.substr(0, 2), build_id.substr(2));
    auto file = ElfFile::open(path);
    if (file && file->build_id() == build_id) return file;
    if (open_regular_file(path))
      warnings_.add(path + " is damaged or from another build, and was not used; replace it");
  }
  std::unique_ptr<ElfFile> best;
  const auto [first, last] = files_in_debug_dirs().equal_range(build_id);
  for (auto candidate = first; candidate != last; ++candidate) {
    auto file = ElfFile::open(candidate->second);
    if (file && has_dwarf(*file)) return file;
    if (file && !file->section_bytes(".symtab").empty()) best = std::move(file);
  }
  return best;
}

std::unique_ptr<ElfFile> DebugFiles::from_server(const std::string& build_id, const std::string& label) {
  if (!options_.debuginfod || !is_build_id(build_id)) return nullptr;
  if (!server_) server_.emplace(options_, warnings_);
  return server_->fetch(build_id, label);
}

std::unique_ptr<ElfFile> DebugFiles::by_debug_link(const BinaryIdentity& binary, std::string& complaint) {
  ByteReader link(binary.elf->section_bytes(".gnu_debuglink"));
  const std::string name(base_name(link.c_string()));
  link.take(-link.offset() % 4);
  const uint32_t checksum = link.u32();
  if (!link.ok() || name.empty()) return nullptr;

  const std::string home = directory_name(binary.path);
  std::vector<std::string> folders;
  for (const std::string& folder : {home, home + "/.debug"}) add_both_views(folders, binary, folder);
  for (const std::string& root : roots(binary)) folders.insert(folders.end(), {root + home, root});
  std::string rejected;
  for (const std::string& folder : folders) {
    const std::string path = fmt::format("{}/{}", folder, name);
    if (path.ends_with(binary.path) && name == base_name(binary.path) && (folder == folders[0] || folder == home))
      continue;  // The binary itself.
    if (!open_regular_file(path)) continue;
    auto file = ElfFile::open(path);
    // Equal build ids say as much as the checksum, without a read of the whole file.
    const bool has_ids = file && !file->build_id().empty() && !binary.build_id.empty();
    if (has_ids ? file->build_id() == binary.build_id
                : file && libdeflate_crc32(0, file->bytes().data(), file->bytes().size()) == checksum) {
      return file;
    }
    rejected = path;
  }
  if (!rejected.empty()) {
    complaint = fmt::format("{} is damaged or from another build than {}, and was not used; make it again", rejected,
                            binary.path);
  } else if (!binary.path.starts_with("/usr/") && !binary.path.starts_with("/lib")) {
    // Every library of a distribution has such a link, and few people install what they lead to.
    complaint = fmt::format("{} names the debug file {}, which is missing; put it beside it, or give --debug-dir",
                            binary.path, name);
  }
  return nullptr;
}

std::unique_ptr<ElfFile> DebugFiles::find(const BinaryIdentity& binary) {
  std::unique_ptr<ElfFile> file = by_build_id(binary, binary.build_id);
  std::string complaint;
  if (!file && binary.elf != nullptr) file = by_debug_link(binary, complaint);
  if (!file) file = from_server(binary.build_id, binary.path);
  if (!file && !complaint.empty()) warnings_.add(complaint);
  return file;
}

std::unique_ptr<ElfFile> DebugFiles::find_supplement(const BinaryIdentity& binary, const ElfFile& debug_file) {
  ByteReader link(debug_file.section_bytes(".gnu_debugaltlink"));
  const std::string name(link.c_string());
  const std::string build_id = to_hex(link.take(link.remaining()));
  if (name.empty()) return nullptr;

  std::error_code ignored;
  const std::string home = directory_name(std::filesystem::canonical(debug_file.path(), ignored).string());
  std::vector<std::string> paths;
  add_both_views(paths, binary, name.starts_with('/') ? name : home + "/" + name);
  for (const std::string& root : options_.debug_dirs) {
    if (name.starts_with(kSystemRoot)) paths.push_back(root + name.substr(kSystemRoot.size()));
  }
  for (const std::string& path : paths) {
    if (auto file = ElfFile::open(path); file && file->build_id() == build_id) return file;
  }
  std::unique_ptr<ElfFile> file = by_build_id(binary, build_id);
  if (!file) file = from_server(build_id, name);
  if (!file) {
    warnings_.add(
        fmt::format("{} needs {}, which is missing, so it gives no inlined frames; install it, or give --debug-dir",
                    debug_file.path(), name));
  }
  return file;
}

std::unique_ptr<ElfFile> open_mini_debug_info(const ElfFile& file) {
  constexpr size_t kLargest = 256 << 20;
  const Bytes packed = file.section_bytes(".gnu_debugdata");
  lzma_stream stream = LZMA_STREAM_INIT;
  if (packed.empty() || lzma_stream_decoder(&stream, kLargest, 0) != LZMA_OK) return nullptr;
  stream.next_in = packed.data();
  stream.avail_in = packed.size();
  Descriptor plain = memory_file({});
  std::array<uint8_t, 65536> chunk;
  lzma_ret state = LZMA_OK;
  while (state == LZMA_OK && stream.total_out < kLargest) {
    stream.next_out = chunk.data();
    stream.avail_out = chunk.size();
    state = lzma_code(&stream, LZMA_FINISH);
    if (!write_all(plain.get(), as_text(Bytes(chunk).first(chunk.size() - stream.avail_out)))) state = LZMA_MEM_ERROR;
  }
  lzma_end(&stream);
  return state == LZMA_STREAM_END ? ElfFile::open(std::move(plain), file.path()) : nullptr;
}

}  // namespace prof
