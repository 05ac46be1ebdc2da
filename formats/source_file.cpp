#include "formats/source_file.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include "core/base/descriptor.h"
#include "core/base/text.h"

namespace prof {
namespace {

/// Under a folder, ever shorter ends of the path are tried.
Descriptor open_source(std::string_view path, const std::vector<std::string>& folders) {
  for (const std::string& folder : folders) {
    for (std::string_view rest = path; !rest.empty(); take_until(rest, '/')) {
      if (Descriptor file = open_regular_file(fmt::format("{}/{}", folder, rest))) return file;
    }
  }
  return open_regular_file(std::string(path));
}

}  // namespace

SourceFile read_source(std::string_view path, const std::vector<std::string>& folders, Nanoseconds recorded) {
  constexpr size_t kLargestSource = 64 << 20;
  const Descriptor file = open_source(path, folders);
  if (!file) return {.problem = "the file was not found; give --source-dir"};
  SourceFile source;
  if (struct stat status{};
      recorded > 0 && fstat(file.get(), &status) == 0 && from_timespec(status.st_mtim) > recorded) {
    source.problem = "the file is newer than the profile, so its lines may have moved";
  }
  const std::string content = read_all(file.get(), kLargestSource).value_or("");
  for (std::string_view rest = without_byte_order_mark(content); !rest.empty();) {
    std::string& line = source.lines.emplace_back();
    for (const char c : take_until(rest, '\n')) {
      if (c != '\r') line.append(c == '\t' ? 4 - line.size() % 4 : 1, c == '\t' ? ' ' : c);
    }
  }
  return source;
}

}  // namespace prof
