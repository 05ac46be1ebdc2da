#include "symbolize/installed_symbols.h"

#include "symbolize/debug_files/debug_files.h"
#include "symbolize/renaming.h"

namespace prof {

void use_installed_symbols(Profile& profile, const NamingOptions& options) {
  if (profile.facts.event.empty()) return;  // Other producers' addresses need not be link-time ones.
  std::vector<bool> has_lines(profile.binaries.size());
  for (const Location& location : profile.locations) {
    if (location.binary != kNoIndex && location.lines.front().number != 0) has_lines[location.binary] = true;
  }
  Warnings unasked;  // What is still missing was said when it was recorded.
  DebugFiles debug_files(options, unasked);
  for (size_t index = 0; index < has_lines.size(); ++index) {
    const Binary& binary = profile.binaries[index];
    if (has_lines[index] || binary.build_id.empty()) continue;
    std::unique_ptr<ElfFile> file = ElfFile::open(binary.path);
    if (file && file->build_id() != binary.build_id) file.reset();
    if (debug_files.find({binary.path, binary.build_id, file.get()})) return name_again(profile, options, unasked);
  }
}

}  // namespace prof
