#include "formats/format.h"

#include <algorithm>
#include <array>

#include "formats/folded.h"
#include "formats/pprof.h"

namespace prof {

std::span<const Format> formats() {
  static constexpr std::array<std::string_view, 2> kPprof = {".pb.gz", ".pprof"};
  static constexpr std::array<std::string_view, 1> kFolded = {".folded"};
  static constexpr std::array<Format, 2> kFormats = {{
      {"pprof", kPprof, true,
       [](const Profile& profile, const View& /*view*/, const ByteSink& out) { out(write_pprof(profile)); }},
      {"folded", kFolded, false, write_folded},
  }};
  return kFormats;
}

const Format* format_named(std::string_view name) {
  const auto found = std::ranges::find(formats(), name, &Format::name);
  return found == formats().end() ? nullptr : &*found;
}

const Format* format_of_path(std::string_view path) {
  for (const Format& format : formats()) {
    if (std::ranges::any_of(format.extensions, [&](std::string_view end) { return path.ends_with(end); }))
      return &format;
  }
  return nullptr;
}

}  // namespace prof
