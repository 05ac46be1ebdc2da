#include "formats/gperftools/mapping_list.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.h"

namespace prof {
namespace {

std::optional<Binary> parse_mapping(std::string_view line) {
  const std::optional<uint64_t> start = parse_hex(take_until(line, '-'));
  const std::optional<uint64_t> end = parse_hex(take_word(line));
  const bool is_code = take_word(line).find('x') != std::string_view::npos;
  const std::optional<uint64_t> offset = parse_hex(take_word(line));
  take_word(line);  // The device and the inode.
  take_word(line);
  if (!start || !end || !offset || !is_code || trimmed(line).empty()) return std::nullopt;
  return Binary{printable(trimmed(line).substr(0, 4096)), "", *start, *end, *offset};
}

}  // namespace

void read_mapping_list(TextLines& lines, Profile& profile) {
  std::map<uint64_t, uint32_t> by_end;
  while (const std::optional<std::string_view> line = lines.next()) {
    if (const std::optional<Binary> binary = parse_mapping(*line))
      by_end[binary->limit] = append(profile.binaries, *binary);
  }
  for (Location& location : profile.locations) {
    std::string name(kUnknownMappingLabel);
    const auto found = by_end.upper_bound(location.address);
    if (found != by_end.end() && profile.binaries[found->second].start <= location.address) {
      const Binary& binary = profile.binaries[location.binary = found->second];
      name = fmt::format("{:.255}+{:#x}", base_name(binary.path), location.address - binary.start + binary.file_offset);
    }
    location.lines = {{append(profile.functions, Function{.name = std::move(name)})}};
  }
  if (std::ranges::count(profile.locations, kNoIndex, &Location::binary) > std::ssize(profile.locations) / 2) {
    profile.facts.warnings.emplace_back(
        "most of its addresses are in none of its mappings; if it is cut short, copy it again");
  }
  profile.needs_names = true;
}

}  // namespace prof
