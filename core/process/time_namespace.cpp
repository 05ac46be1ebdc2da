#include "core/process/time_namespace.h"

#include <fmt/format.h>

#include "core/base/descriptor.h"
#include "core/base/text.h"

namespace prof {
namespace {

// The first line is "monotonic SECONDS NANOSECONDS". The kernel keeps both far from overflow.
Nanoseconds read_offset(const std::string& path) {
  const std::string text = read_file(path).value_or("");
  std::string_view rest = text;
  std::string_view line = take_until(rest, '\n');
  take_word(line);
  const int64_t seconds = parse_integer<int64_t>(take_word(line)).value_or(0);
  return seconds * kSecond + parse_integer<int64_t>(take_word(line)).value_or(0);
}

}  // namespace

Nanoseconds clock_offset(int32_t pid) { return read_offset(fmt::format("/proc/{}/timens_offsets", pid)); }

Nanoseconds own_clock_offset() {
  static const Nanoseconds offset = read_offset("/proc/self/timens_offsets");
  return offset;
}

}  // namespace prof
