#include "symbolize/renaming.h"

#include <fmt/format.h>

#include "core/base/text.h"
#include "core/profile/transform/rewrite.h"
#include "symbolize/binary_names.h"
#include "symbolize/location_table.h"

namespace prof {
namespace {

/// Two builds may share an id. Other profilers round the extent to pages, or give that of a process's mapping.
bool has_extent_of(const Binary& binary, const ElfFile& file) {
  constexpr uint64_t kPage = 4096;
  return binary.limit % kPage == 0 || std::ranges::any_of(file.segments(), [&](const ElfFile::Segment& segment) {
           return segment.executable && segment.range.end.value == binary.limit;
         });
}

}  // namespace

void name_again(Profile& profile, const NamingOptions& options, Warnings& warnings) {
  std::vector<std::vector<uint32_t>> lacking(profile.binaries.size());
  // A checkpoint lists a file once for each of its parts.
  std::map<std::tuple<std::string_view, std::string_view, uint64_t>, uint32_t> firsts;
  std::vector<uint32_t> first_of;
  first_of.reserve(profile.binaries.size());
  for (const Binary& binary : profile.binaries)
    first_of.push_back(firsts.try_emplace({binary.path, binary.build_id, binary.limit}, first_of.size()).first->second);
  for (uint32_t index = 0; index < profile.locations.size(); ++index) {
    const Location& location = profile.locations[index];
    const bool is_described = profile.is_named(location) && location.lines.front().number != 0;
    if (location.binary != kNoIndex && !is_described) lacking[first_of[location.binary]].push_back(index);
  }

  DebugFiles debug_files(options, warnings);
  LocationTable table(profile);
  for (size_t index = 0; index < lacking.size(); ++index) {
    const Binary& binary = profile.binaries[index];
    // With no limit, the file could not be read during the recording, and its addresses are only file offsets.
    if (lacking[index].empty() || binary.limit == 0 || binary.path == kKernelPath || binary.path == kJitPath) continue;
    const auto is_unnamed = [&](uint32_t location) { return !profile.is_named(profile.locations[location]); };
    if (binary.build_id.empty()) {
      if (std::ranges::any_of(lacking[index], is_unnamed)) {
        warnings.add(binary.path +
                     " has no build id to match a debug file by; link it with -Wl,--build-id, or give --debug-dir when "
                     "recording");
      }
      continue;
    }
    std::unique_ptr<ElfFile> elf = ElfFile::open(binary.path);
    if (elf && (elf->build_id() != binary.build_id || !has_extent_of(binary, *elf))) elf.reset();
    BinaryNames names({binary.path, binary.build_id, elf.get()}, options, debug_files, warnings);
    profile.binaries[index].has_symbols |= names.has_symbols();
    for (const uint32_t location : lacking[index]) {
      if (options.on_progress) options.on_progress(fmt::format("naming {}", base_name(binary.path)));
      const SourceFrames frames = names.frames_at({profile.locations[location].address}, true);
      const bool says_more = is_unnamed(location) || frames.front().line != 0;
      if (!frames.back().system_name.empty() && says_more) profile.locations[location].lines = table.lines_of(frames);
    }
  }
  rewrite_frames(profile, [&](StackTable& /*stacks*/, uint32_t parent, uint32_t location) {
    return table.call(parent, location);
  });
}

}  // namespace prof
