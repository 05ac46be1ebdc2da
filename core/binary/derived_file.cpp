#include "core/binary/derived_file.h"

#include <fmt/format.h>
#include <libdeflate.h>

#include <algorithm>

namespace prof {

DerivedFile::DerivedFile(std::span<const ElfFile* const> sources, std::string_view kind)
    : sources_(sources.begin(), sources.end()), stamps_(stamps()) {
  constexpr Nanoseconds kSettling = 60 * kSecond;
  const auto is_settled = [](const ElfFile* file) {
    return !file->stamp().empty() && file->modified() < now(CLOCK_REALTIME) - kSettling && !file->has_changed();
  };
  if (sources.empty() || own_stamp().empty() || !std::ranges::all_of(sources, is_settled)) return;
  name_ = fmt::format("{}-{}-{:08x}", kind, sources.front()->build_id(),
                      libdeflate_crc32(0, stamps_.data(), stamps_.size()));
}

std::string DerivedFile::stamps() const {
  std::string all;
  for (const ElfFile* file : sources_) all += file->stamp();
  return all;
}

std::optional<CachedFile> DerivedFile::read() const {
  return may_be_kept() ? read_cached(name_, stamps_ + own_stamp()) : std::nullopt;
}

void DerivedFile::write(std::span<const Bytes> pieces) const {
  if (may_be_kept() && stamps() == stamps_) write_cached(name_, stamps_ + own_stamp(), pieces);
}

}  // namespace prof
