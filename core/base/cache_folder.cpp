#include "core/base/cache_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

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

}  // namespace

MappedRegion read_cached(const std::string& name) {
  const std::string home = cache_home();
  const Descriptor file = home.empty() ? Descriptor{} : open_regular_file(home + "/prof/" + name);
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || status.st_uid != geteuid()) return {};
  return MappedRegion::read_only(file.get(), static_cast<size_t>(status.st_size));
}

void write_cached(const std::string& name, std::span<const Bytes> pieces) {
  const std::string home = cache_home();
  if (home.empty() || !make_own_folder(home) || !make_own_folder(home + "/prof")) return;
  const std::string path = home + "/prof/" + name;
  std::string temporary = path + ".XXXXXX";
  Descriptor file(mkostemp(temporary.data(), O_CLOEXEC));
  if (!file) return;
  const bool is_written =
      std::ranges::all_of(pieces, [&](Bytes piece) { return write_all(file.get(), as_text(piece)); });
  if (!is_written || !file.close() || rename(temporary.c_str(), path.c_str()) != 0) unlink(temporary.c_str());
}

}  // namespace prof
