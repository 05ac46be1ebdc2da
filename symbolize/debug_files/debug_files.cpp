#include "symbolize/debug_files/debug_files.h"

#include <fmt/format.h>
#include <libdeflate.h>
#include <lzma.h>

#include <array>
#include <filesystem>

#include "core/base/text.h"
#include "core/binary/dwarf_file.h"
#include "core/binary/finding/file_comparison.h"
#include "core/binary/shortage.h"
#include "core/profile/origin.h"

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

/// How a file of DWARF refers to the one that dwz made of what several share.
struct SupplementLink {
  std::string name;
  std::string id;       ///< A build id in GNU's form, and a checksum in DWARF 5's.
  bool is_own = false;  ///< This is the shared file itself.
};

SupplementLink supplement_link_of(const ElfFile& file) {
  SupplementLink link;
  if (ByteReader gnu(file.section_bytes(".gnu_debugaltlink")); gnu.remaining() > 0) {
    link.name = gnu.c_string();
    link.id = to_hex(gnu.take(gnu.remaining()));
    return link;
  }
  std::vector<MappedRegion> unpacked;
  ByteReader standard(DwarfFile::read_part(file, "sup", unpacked));
  standard.u16();  // The version.
  link.is_own = standard.u8() != 0;
  link.name = standard.c_string();
  link.id = to_hex(standard.take(standard.uleb128()));
  return link;
}

std::string id_of(const ElfFile& file) {
  return file.build_id().empty() && supplement_link_of(file).is_own ? supplement_link_of(file).id : file.build_id();
}

bool is_of(const ElfFile& file, const BinaryIdentity& binary) {
  return id_of(file) == binary.build_id && (binary.elf == nullptr || may_describe(file, *binary.elf));
}

/// The name and the checksum in .gnu_debuglink.
std::pair<std::string, uint32_t> debug_link_of(const ElfFile* binary) {
  ByteReader link(binary == nullptr ? Bytes{} : binary->section_bytes(".gnu_debuglink"));
  const std::string name(base_name(link.c_string()));
  link.take(-link.offset() % 4);
  const uint32_t checksum = link.u32();
  return {link.ok() ? name : "", checksum};
}

uint32_t checksum_of(const ElfFile& file) { return libdeflate_crc32(0, file.bytes().data(), file.bytes().size()); }

}  // namespace

std::unique_ptr<ElfFile> DebugFiles::open(const std::string& path) {
  std::unique_ptr<ElfFile> file = ElfFile::open(path);
  if (const char* shortage = file ? nullptr : shortage_behind(errno)) {
    was_short_ = true;
    warnings_.add(fmt::format("{} was not read, so names or lines may be lacking: {}", path, shortage));
  }
  return file;
}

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
      if (const auto file = open(entry->path())) scanned_->emplace(id_of(*file), entry->path());
    }
    if (seen > kMostFiles) {
      warnings_.add(
          fmt::format("only the first {} files in {} were searched; name a smaller folder", kMostFiles, folder));
    }
  }
  return *scanned_;
}

std::unique_ptr<ElfFile> DebugFiles::by_build_id(const BinaryIdentity& binary) {
  const std::string& build_id = binary.build_id;
  if (!is_build_id(build_id)) return nullptr;
  for (const std::string& root : roots(binary)) {
    const std::string path = fmt::format("{}/.build-id/{}/{}.debug", root, build_id.substr(0, 2), build_id.substr(2));
    auto file = open(path);
    if (file && is_of(*file, binary)) return file;
    if (file || errno == ENOEXEC) {
      warnings_.add(path + " is damaged or from another build, and was not used; replace it");
    } else if (errno == EACCES) {
      warnings_.add(path + " could not be looked at (permission denied); make it readable");
    }
  }
  // Of programs that share a build id, only the link or the file's name tells which is which.
  const auto [link, checksum] = debug_link_of(binary.elf);
  const auto [first, last] = files_in_debug_dirs().equal_range(build_id);
  std::unique_ptr<ElfFile> best;
  std::array<bool, 3> best_merits{};
  for (auto candidate = first; candidate != last; ++candidate) {
    auto file = open(candidate->second);
    if (!file || !is_of(*file, binary) || (!has_dwarf(*file) && file->section_bytes(".symtab").empty())) continue;
    const std::string_view name = base_name(file->path());
    const std::array merits{!link.empty() && std::next(first) != last && checksum_of(*file) == checksum,
                            has_dwarf(*file), name == link || name.starts_with(base_name(binary.path))};
    if (best && merits <= best_merits) continue;
    best = std::move(file);
    best_merits = merits;
  }
  return best;
}

// A file that is named after the binary was surely meant for it.
void DebugFiles::remark_on_other_builds(const BinaryIdentity& binary) {
  if (options_.debug_dirs.empty() || binary.path.empty()) return;
  const std::string own(base_name(binary.path));
  for (const auto& [id, path] : files_in_debug_dirs()) {
    const std::string_view name = base_name(path);
    if (name != own && name != own + ".debug" && name != own + ".dbg" && name != own + ".unstripped") continue;
    const auto file = open(path);
    if (!file || (!has_dwarf(*file) && file->section_bytes(".symtab").empty())) continue;
    if (binary.build_id.empty()) {
      warnings_.add(fmt::format("{} was not used, since {} has no build id to match it by; link with -Wl,--build-id",
                                path, binary.path));
    } else if (!is_of(*file, binary)) {
      warnings_.add(fmt::format("{} is from another build than {}, and was not used; give the one with build id {}",
                                path, binary.path, binary.build_id));
    }
  }
}

std::unique_ptr<ElfFile> DebugFiles::from_server(const std::string& build_id, const std::string& label) {
  if (!options_.debuginfod || !is_build_id(build_id)) return nullptr;
  if (!server_) server_.emplace(options_, warnings_);
  return server_->fetch(build_id, label);
}

std::unique_ptr<ElfFile> DebugFiles::by_debug_link(const BinaryIdentity& binary, std::string& complaint) {
  const auto [name, checksum] = debug_link_of(binary.elf);
  if (name.empty()) return nullptr;

  const std::string home = directory_name(binary.path);
  std::vector<std::string> folders;
  for (const std::string& folder : {home, home + "/.debug"}) add_both_views(folders, binary, folder);
  for (const std::string& root : roots(binary)) folders.insert(folders.end(), {root + home, root});
  std::string rejected;
  for (const std::string& folder : folders) {
    const std::string path = fmt::format("{}/{}", folder, name);
    if (path.ends_with(binary.path) && name == base_name(binary.path) && (folder == folders[0] || folder == home))
      continue;  // The binary itself.
    auto file = open(path);
    if (!file && errno != ENOEXEC) continue;
    // Equal build ids say as much as the checksum, without a read of the whole file.
    const bool has_ids = file && !file->build_id().empty() && !binary.build_id.empty();
    if (has_ids ? is_of(*file, binary) : file && checksum_of(*file) == checksum) return file;
    rejected = path;
  }
  if (!rejected.empty()) {
    complaint = fmt::format("{} is damaged or from another build than {}, and was not used; make it again", rejected,
                            binary.path);
  } else if (origin_of(binary.path, {}) == Origin::kOwn) {
    // Every library of a distribution has such a link, and few people install what they lead to.
    complaint = fmt::format("{} names the debug file {}, which is missing; put it beside it, or {}", binary.path, name,
                            options_.debug_dirs.empty() ? "give --debug-dir" : "in the --debug-dir");
  }
  return nullptr;
}

std::unique_ptr<ElfFile> DebugFiles::find(const BinaryIdentity& binary) {
  was_short_ = false;
  std::unique_ptr<ElfFile> file = by_build_id(binary);
  std::string complaint;
  if (!file) file = by_debug_link(binary, complaint);
  if (!file) file = from_server(binary.build_id, binary.path);
  if (file || was_short_) return file;
  if (complaint.empty()) {
    remark_on_other_builds(binary);
  } else {
    warnings_.add(complaint);
  }
  return nullptr;
}

std::unique_ptr<ElfFile> DebugFiles::find_package(const BinaryIdentity& binary, const ElfFile& debug_file) {
  const std::string name = fmt::format("{}.dwp", base_name(binary.path));
  std::vector<std::string> paths;
  add_both_views(paths, binary, binary.path + ".dwp");
  paths.push_back(debug_file.path() + ".dwp");
  paths.push_back(std::filesystem::path(debug_file.path()).replace_extension(".dwp"));
  paths.push_back(directory_name(debug_file.path()) + "/" + name);
  for (const std::string& root : roots(binary)) paths.push_back(root + binary.path + ".dwp");
  for (const auto& [id, path] : files_in_debug_dirs()) {
    if (base_name(path) == name) paths.push_back(path);
  }
  for (const std::string& path : paths) {
    if (auto file = open(path)) return file;
  }
  return nullptr;
}

std::unique_ptr<ElfFile> DebugFiles::find_supplement(const BinaryIdentity& binary, const ElfFile& debug_file) {
  const auto [name, id, is_own] = supplement_link_of(debug_file);
  if (name.empty() || is_own) return nullptr;

  was_short_ = false;
  std::error_code ignored;
  const std::string home = directory_name(std::filesystem::canonical(debug_file.path(), ignored).string());
  std::vector<std::string> paths;
  add_both_views(paths, binary, name.starts_with('/') ? name : home + "/" + name);
  for (const std::string& root : options_.debug_dirs) {
    if (name.starts_with(kSystemRoot)) paths.push_back(root + name.substr(kSystemRoot.size()));
  }
  for (const std::string& path : paths) {
    if (auto file = open(path); file && id_of(*file) == id) return file;
  }
  std::unique_ptr<ElfFile> file = by_build_id({.path = name, .build_id = id, .container = binary.container});
  if (!file) file = from_server(id, name);
  if (!file && !was_short_) {
    warnings_.add(fmt::format(
        "{} needs {}, which is missing or from another build, so it gives no inlined frames; {}", debug_file.path(),
        name,
        options_.debug_dirs.empty() ? "install it, or give --debug-dir" : "install it, or put it in the --debug-dir"));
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
