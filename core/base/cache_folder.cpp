#include "core/base/cache_folder.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <vector>

#include "core/base/descriptor.h"
#include "core/base/text.h"

namespace prof {
namespace {

std::string cache_home() {
  const char* stated = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if (stated != nullptr && stated[0] == '/') return stated;
  return home != nullptr && home[0] == '/' ? std::string(home) + "/.cache" : "";
}

/// Under `sudo -E`, HOME is someone else's, and nothing is to be left there.
bool is_own(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && status.st_uid == geteuid();
}

bool make_own_folder(const std::string& path) {
  return is_own(path) || (is_own(directory_name(path)) && mkdir(path.c_str(), 0700) == 0);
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
    std::error_code gone;
    const uint64_t bytes = entry->file_size(gone);
    if (!gone) newest_first.emplace(entry->last_write_time(gone), std::pair(entry->path(), bytes));
  }
  uint64_t total = 0;
  for (const auto& [time, file] : newest_first) {
    total += file.second;
    if (total > size) unlink(file.first.c_str());
  }
}

}  // namespace

// A file is its content, its identity, and a checksum of both.
std::optional<CachedFile> read_cached(const std::string& name, std::string_view identity) {
  const std::string home = cache_home();
  const Descriptor file = home.empty() ? Descriptor{} : open_regular_file(home + "/prof/" + name);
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
  std::vector<Bytes> all(pieces.begin(), pieces.end());
  all.push_back(as_bytes(identity));
  const uint32_t checksum = checksum_of(all);
  all.emplace_back(reinterpret_cast<const uint8_t*>(&checksum), sizeof checksum);
  uint64_t size = 0;
  for (const Bytes piece : all) size += piece.size();
  rlimit largest_file{};
  const std::string home = cache_home();
  if (getrlimit(RLIMIT_FSIZE, &largest_file) != 0 || size > std::min<uint64_t>(limit / 4, largest_file.rlim_cur) ||
      home.empty() || !make_own_folder(home) || !make_own_folder(home + "/prof"))
    return;
  shrink(home + "/prof", limit - size);
  const std::string path = home + "/prof/" + name;
  std::string temporary = path + ".XXXXXX";
  Descriptor file(mkostemp(temporary.data(), O_CLOEXEC));
  if (!file) return;
  const bool is_written = std::ranges::all_of(all, [&](Bytes piece) { return write_all(file.get(), as_text(piece)); });
  if (!is_written || !file.close() || rename(temporary.c_str(), path.c_str()) != 0) unlink(temporary.c_str());
}

}  // namespace prof
