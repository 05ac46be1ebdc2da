#include "symbolize/mapped_addresses.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/binary/shortage.h"
#include "core/machine/architecture.h"
#include "core/process/address_space.h"
#include "symbolize/binary_names.h"
#include "symbolize/location_table.h"

namespace prof {
namespace {

std::optional<ElfAddress> link_address(const ElfFile& file, const Binary& binary, uint64_t address) {
  const FileOffset offset{address - binary.start + binary.file_offset};
  for (const ElfFile::Segment& segment : file.segments()) {
    if (segment.executable && offset - segment.offset < segment.range.size())
      return segment.range.start + (offset - segment.offset);
  }
  return std::nullopt;
}

bool fits(const ElfFile& file, const Profile& profile, const Binary& binary, const std::vector<uint32_t>& locations) {
  const Architecture* architecture = architecture_for(file.machine());
  const auto calls = static_cast<size_t>(std::ranges::count_if(locations, [&](uint32_t location) {
    const std::optional<ElfAddress> address = link_address(file, binary, profile.locations[location].address);
    if (!address || architecture == nullptr) return address.has_value();
    return architecture
        ->call_ending(slice(file.bytes_at(*address + 1 - kLongestCall), 0, kLongestCall), address->value + 1)
        .has_value();
  }));
  // The place where a walk began, and a signal's return, follow no call.
  return 4 * calls >= 3 * locations.size() ||
         (calls > 0 && calls + 1 == locations.size() && base_name(binary.path).starts_with("lib"));
}

}  // namespace

void name_mapped_addresses(Profile& profile, const NamingOptions& options, Warnings& warnings) {
  std::vector<std::vector<uint32_t>> by_binary(profile.binaries.size());
  for (uint32_t index = 0; index < profile.locations.size(); ++index) {
    if (profile.locations[index].binary != kNoIndex) by_binary[profile.locations[index].binary].push_back(index);
  }
  // A CPU profile's leaves were interrupted, and follow no call.
  std::vector<bool> is_return(profile.locations.size(), profile.period_type.name != "cpu");
  for (uint32_t stack = 1; stack < profile.stacks.size(); ++stack) {
    if (profile.stacks[stack].first_child != StackTable::kEmpty) is_return[profile.stacks[stack].frame] = true;
  }
  DebugFiles debug_files(options, warnings);
  LocationTable table(profile);
  for (size_t index = 0; index < by_binary.size(); ++index) {
    Binary& binary = profile.binaries[index];
    if (by_binary[index].empty() || !binary.path.starts_with('/')) continue;
    std::vector<std::string> paths{binary.path};
    for (const std::string& folder : options.debug_dirs)
      paths.insert(paths.end(), {folder + binary.path, fmt::format("{}/{}", folder, base_name(binary.path))});
    std::vector<uint32_t> returns = by_binary[index];
    std::erase_if(returns, [&](uint32_t location) { return !is_return[location]; });
    std::unique_ptr<ElfFile> file;
    const char* shortage = nullptr;
    for (auto path = paths.begin(); path != paths.end() && !file; ++path) {
      file = ElfFile::open(*path);
      if (!file && shortage == nullptr) shortage = shortage_behind(errno);
      if (file && !fits(*file, profile, binary, returns)) file.reset();
    }
    if (!file && shortage != nullptr) {
      warnings.add(fmt::format("cannot read {}, so its frames have no names: {}", binary.path, shortage));
      continue;
    }
    if (!file) {
      warnings.add(
          fmt::format("{} is missing or has been rebuilt, so its frames have no names; give --debug-dir with the file "
                      "that was profiled",
                      binary.path));
      continue;
    }
    BinaryNames names({file->path(), file->build_id(), file.get()}, options, debug_files, warnings);
    uint64_t bias = 0;
    for (const uint32_t each : by_binary[index]) {
      Location& location = profile.locations[each];
      const std::optional<ElfAddress> address = link_address(*file, binary, location.address);
      if (!address) continue;
      bias = location.address - address->value;
      location.address = address->value;
      location.lines = table.lines_of(names.frames_at(*address, true));
    }
    binary = {binary.path, file->build_id(), binary.start - bias, binary.limit - bias, binary.file_offset};
    binary.has_symbols = names.has_symbols();
  }
  profile.needs_names = false;
}

}  // namespace prof
