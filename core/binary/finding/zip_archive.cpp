#include "core/binary/finding/zip_archive.h"

#include <libdeflate.h>

#include <array>
#include <memory>

namespace prof {

std::string ZipMember::unpack() const {
  constexpr uint64_t kLargest = 512 << 20;
  constexpr uint64_t kBestRatio = 1040;  // That deflate can reach.
  if (size > std::min(kLargest, stored.size() * kBestRatio)) return {};
  if (!is_deflated) return std::string(as_text(stored));
  std::string content(size, '\0');
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater || libdeflate_deflate_decompress(inflater.get(), stored.data(), stored.size(), content.data(), size,
                                                 nullptr) != LIBDEFLATE_SUCCESS)
    content.clear();
  return content;
}

std::vector<ZipMember> zip_members(Bytes archive, bool (*is_wanted)(std::string_view name)) {
  constexpr size_t kLongestEnding = 22 + UINT16_MAX;
  constexpr uint16_t kDeflate = 8;
  const size_t tail = archive.size() - std::min(archive.size(), kLongestEnding);
  const size_t ending = as_text(archive).substr(tail).rfind("PK\5\6");
  if (ending == std::string_view::npos) return {};
  ByteReader summary(archive, tail + ending + 12);
  const uint64_t directory_size = summary.u32();
  const uint64_t directory_offset = summary.u32();
  if (!summary.ok() || directory_offset + directory_size > tail + ending) return {};
  // Offsets do not count a launcher that was put in front.
  archive = slice(archive, tail + ending - directory_size - directory_offset);

  std::vector<ZipMember> members;
  for (ByteReader entry(slice(archive, directory_offset, directory_size)); as_text(entry.take(4)) == "PK\1\2";) {
    entry.take(6);  // Versions and flags.
    const uint16_t method = entry.u16();
    entry.take(8);  // The time and the checksum.
    const auto [stored_size, size] = entry.read<std::array<uint32_t, 2>>();
    const auto [name_size, extra_size, comment_size] = entry.read<std::array<uint16_t, 3>>();
    entry.take(8);  // The disk and the attributes.
    ByteReader local(archive, uint64_t{entry.u32()} + 26);
    const std::string_view name = as_text(entry.take(name_size));
    entry.take(extra_size + comment_size);
    if (!entry.ok() || !is_wanted(name) || (method != 0 && method != kDeflate)) continue;
    const auto [local_name_size, local_extra_size] = local.read<std::array<uint16_t, 2>>();
    local.take(local_name_size + local_extra_size);
    const Bytes stored = local.take(stored_size);
    if (local.ok()) members.push_back({name, stored, size, method == kDeflate});
  }
  return members;
}

}  // namespace prof
