#include "formats/format.h"

#include <algorithm>
#include <array>

#include "formats/folded/folded.h"
#include "formats/pictures.h"
#include "formats/pprof/pprof.h"

namespace prof {
namespace {

std::string list_formats(bool for_comparisons, std::string_view (*describe)(const Format&)) {
  std::string list;
  for (const Format& format : formats()) {
    if (!for_comparisons || format.write_comparison != nullptr)
      list.append(list.empty() ? "" : ", ").append(describe(format));
  }
  return list;
}

}  // namespace

std::span<const Format> formats() {
  static constexpr std::array<std::string_view, 2> kPprof = {".pb.gz", ".pprof"};
  static constexpr std::array<std::string_view, 1> kFolded = {".folded"};
  static constexpr std::array<std::string_view, 1> kHtml = {".html"};
  static constexpr std::array<std::string_view, 1> kSvg = {".svg"};
  static constexpr std::array<std::string_view, 1> kSpeedscope = {".speedscope.json"};
  static constexpr std::array<std::string_view, 1> kFirefox = {".firefox.json.gz"};
  static constexpr auto kFormats = std::to_array<Format>({
      {"pprof", kPprof, true,
       [](const Profile& profile, const View& /*view*/, const ByteSink& out) { out(write_pprof(profile)); },
       [](const Comparison& comparison, const View& /*view*/, const ByteSink& out) {
         out(write_pprof(difference_profile(comparison)));
       }},
      {"folded", kFolded, false, write_folded, write_folded_comparison},
      {"html", kHtml, true, write_html, write_html_comparison},
      {"svg", kSvg, false, write_svg, write_svg_comparison},
      {"speedscope", kSpeedscope, true, write_speedscope},
      {"firefox", kFirefox, true, write_firefox},
  });
  return kFormats;
}

std::string format_names(bool for_comparisons) {
  return list_formats(for_comparisons, [](const Format& format) { return format.name; });
}

std::string format_extensions(bool for_comparisons) {
  return list_formats(for_comparisons, [](const Format& format) { return format.extensions.front(); });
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
