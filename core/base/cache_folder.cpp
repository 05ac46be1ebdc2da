#include "core/base/cache_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <vector>

#include "core/base/clock.h"
#include "core/base/descriptor.h"
#include "core/base/text.h"

namespace prof {
namespace {

bool is_read_only = false;
/// In the name of each file that may be removed, since the folder may hold others.
constexpr std::string_view kMark = ".prof-cache";

std::string cache_home() {
  const char* stated = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if (stated != nullptr && stated[0] == '/') return stated;
  return home != nullptr && home[0] == '/' ? std::string(home) + "/.cache" : "";
}

std::string path_in(const std::string& home, const std::string& name) {
  return fmt::format("{}/prof/{}{}", home, name, kMark);
}

/// Under `sudo -E`, HOME is someone else's, and nothing is to be left there.
bool is_own(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && status.st_uid == geteuid();
}

bool make_own_folder(const std::string& path, mode_t mode = 0700) {
  if (is_own(directory_name(path)) && mkdir(path.c_str(), mode) == 0) chmod(path.c_str(), mode);
  return is_own(path);
}

bool may_write(uint64_t size) {
  rlimit largest_file{};
  return getrlimit(RLIMIT_FSIZE, &largest_file) == 0 && size <= largest_file.rlim_cur;
}

void replace_file(const std::string& path, std::span<const Bytes> pieces, mode_t mode) {
  std::string temporary = path + ".XXXXXX";
  Descriptor file(mkostemp(temporary.data(), O_CLOEXEC));
  if (!file) return;
  const bool is_written = fchmod(file.get(), mode) == 0 && std::ranges::all_of(pieces, [&](Bytes piece) {
                            return write_all(file.get(), as_text(piece));
                          });
  if (!is_written || !file.close() || rename(temporary.c_str(), path.c_str()) != 0) unlink(temporary.c_str());
}

/// A mount or a security policy may forbid running it.
bool is_runnable_copy(const std::string& path, Bytes content) {
  const Descriptor file = is_own(path) ? open_regular_file(path) : Descriptor{};
  if (!file || read_all(file.get(), content.size()) != as_text(content)) return false;
  void* code = mmap(nullptr, content.size(), PROT_READ | PROT_EXEC, MAP_PRIVATE, file.get(), 0);
  return code != MAP_FAILED && munmap(code, content.size()) == 0;
}

uint32_t checksum_of(std::span<const Bytes> pieces) {
  uint32_t sum = 0;
  for (const Bytes piece : pieces) sum = piece.empty() ? sum : libdeflate_crc32(sum, piece.data(), piece.size());
  return sum;
}

void shrink(const std::string& folder, uint64_t size) {
  std::multimap<std::filesystem::file_time_type, std::pair<std::string, uint64_t>, std::greater<>> newest_first;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (base_name(entry->path().native()).find(kMark) == std::string_view::npos) continue;
    std::error_code gone;
    const uint64_t bytes = entry->file_size(gone);
    if (!gone) newest_first.emplace(entry->last_write_time(gone), std::pair(entry->path(), bytes));
  }
  constexpr size_t kMostFiles = 1000;  // Each write looks at them all.
  uint64_t total = 0;
  for (size_t count = 0; const auto& [time, file] : newest_first) {
    total += file.second;
    if (++count >= kMostFiles || total > size) unlink(file.first.c_str());
  }
}

}  // namespace

std::string stamp_of(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0 || status.st_nlink == 0) return {};
  return fmt::format("{:x} {:x} {:x} {:x} {:x};", status.st_dev, status.st_ino, status.st_size,
                     from_timespec(status.st_mtim), from_timespec(status.st_ctim));
}

std::string stamp_at(const std::string& path) {
  return stamp_of(Descriptor(open(path.c_str(), O_PATH | O_CLOEXEC)).get());
}

const std::string& own_stamp() {
  static const std::string stamp = stamp_at("/proc/self/exe");
  return stamp;
}

// A file is its content, its identity, and a checksum of both.
std::optional<CachedFile> read_cached(const std::string& name, std::string_view identity) {
  const std::string home = cache_home();
  const Descriptor file = home.empty() ? Descriptor{} : open_regular_file(path_in(home, name));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || status.st_uid != geteuid()) return std::nullopt;
  CachedFile cached{MappedRegion::read_only(file.get(), static_cast<size_t>(status.st_size))};
  ByteReader reader(cached.region.bytes());
  cached.content = reader.take(reader.remaining() - identity.size() - sizeof(uint32_t));
  if (as_text(reader.take(identity.size())) != identity || !reader.ok() ||
      reader.u32() != checksum_of(std::array{cached.content, as_bytes(identity)}))
    return std::nullopt;
  futimens(file.get(), nullptr);
  return cached;
}

void write_cached(const std::string& name, std::string_view identity, std::span<const Bytes> pieces, uint64_t limit) {
  if (is_read_only) return;
  std::vector<Bytes> all(pieces.begin(), pieces.end());
  all.push_back(as_bytes(identity));
  const uint32_t checksum = checksum_of(all);
  all.emplace_back(reinterpret_cast<const uint8_t*>(&checksum), sizeof checksum);
  uint64_t size = 0;
  for (const Bytes piece : all) size += piece.size();
  const std::string home = cache_home();
  if (size > limit / 4 || !may_write(size) || home.empty() || !make_own_folder(home) ||
      !make_own_folder(home + "/prof"))
    return;
  shrink(home + "/prof", limit - size);
  replace_file(path_in(home, name), all, 0600);
}

void leave_cache_unchanged() { is_read_only = true; }

std::string publish_library(const std::string& folder, const std::string& name, Bytes content) {
  const std::array<std::pair<std::string, mode_t>, 2> homes{
      {{geteuid() == 0 ? "/var/cache" : "", 0755}, {cache_home(), 0700}}};
  for (const auto& [home, mode] : homes) {
    const std::string own = fmt::format("{}/prof/{}", home, folder);
    std::string path = fmt::format("{}/{}", own, name);
    if (home.empty() || !make_own_folder(home, mode) || !make_own_folder(home + "/prof", mode) ||
        !make_own_folder(own, mode))
      continue;
    if (!is_runnable_copy(path, content) && may_write(content.size())) replace_file(path, std::array{content}, 0644);
    if (is_runnable_copy(path, content)) return path;
  }
  return {};
}

}  // namespace prof
