#include "core/binary/dwarf_file.h"

#include <elfutils/libdw.h>
#include <fmt/format.h>
#include <gelf.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

#include <array>

#include "core/base/cache_folder.h"
#include "core/binary/elf_writer.h"

namespace prof {
namespace {

constexpr uint32_t kZstd = 2;  // ELFCOMPRESS_ZSTD, which older headers lack.
constexpr uint64_t kLargestSection = uint64_t{16} << 30;
/// Deflate cannot do better than about 1,000 to 1, and DWARF is far from that under any method.
constexpr uint64_t kLargestRatio = 2000;

struct Packed {
  uint32_t method = ELFCOMPRESS_ZLIB;
  uint64_t size = 0;
  Bytes bytes;
};

/// "info" for .debug_info, .zdebug_info and .debug_info.dwo; empty for a section that is not DWARF.
std::string_view dwarf_part(std::string_view name) {
  for (const std::string_view prefix : {".debug_", ".zdebug_"}) {
    if (name.starts_with(prefix)) return name.substr(prefix.size(), name.find('.', 1) - prefix.size());
  }
  return {};
}

bool is_needed(std::string_view part, DwarfFile::Purpose purpose) {
  constexpr std::array<std::string_view, 10> kSourceParts = {"info", "abbrev",   "aranges", "str",    "str_offsets",
                                                             "line", "line_str", "addr",    "ranges", "rnglists"};
  return purpose == DwarfFile::Purpose::kFrames ? part == "frame" : std::ranges::count(kSourceParts, part) > 0;
}

std::optional<Packed> packing_of(const ElfFile::Section& section, bool is_64_bit) {
  ByteReader reader(section.bytes);
  Packed packed;
  if ((section.flags & SHF_COMPRESSED) != 0) {
    packed.method = reader.u32();
    packed.size = is_64_bit ? (reader.u32(), reader.u64()) : reader.u32();
    reader.take(is_64_bit ? 8 : 4);
  } else if (section.name.starts_with(".z") && as_text(reader.take(4)) == "ZLIB") {
    packed.size = __builtin_bswap64(reader.u64());
  } else {
    return std::nullopt;
  }
  packed.bytes = reader.take(reader.remaining());
  return packed;
}

MappedRegion room_for(const Packed& packed) {
  if (packed.size > kLargestSection || (packed.size > (1 << 20) && packed.size / kLargestRatio > packed.bytes.size())) {
    return {};
  }
  return MappedRegion::anonymous(packed.size);
}

MappedRegion unpack(const Packed& packed) {
  MappedRegion region = room_for(packed);
  if (!region) return {};
  const std::span<uint8_t> out = region.bytes();
  madvise(out.data(), out.size(), MADV_HUGEPAGE);
  bool whole = false;
  if (packed.method == kZstd) {
    whole = ZSTD_decompress(out.data(), out.size(), packed.bytes.data(), packed.bytes.size()) == out.size();
  } else if (packed.method == ELFCOMPRESS_ZLIB) {
    const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
        libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    whole = inflater && libdeflate_zlib_decompress(inflater.get(), packed.bytes.data(), packed.bytes.size(), out.data(),
                                                   out.size(), nullptr) == LIBDEFLATE_SUCCESS;
  }
  give_back(packed.bytes);
  return whole ? std::move(region) : MappedRegion{};
}

// The system's debug files, libc's above all, are needed by one recording after another. A user's own soon change.
MappedRegion unpack_or_recall(const ElfFile& file, std::string_view part, const Packed& packed) {
  const bool is_kept = file.path().starts_with("/usr/") && !file.build_id().empty() && packed.size > (64 << 10) &&
                       packed.size < kCacheLimit / 4;
  const std::string name = fmt::format("{}.{}", file.build_id(), part);
  const std::string identity =
      is_kept ? std::to_string(libdeflate_crc32(0, packed.bytes.data(), packed.bytes.size())) : "";
  give_back(packed.bytes);
  if (auto cached = is_kept ? read_cached(name, identity) : std::nullopt;
      cached && cached->content.size() == packed.size)
    return std::move(cached->region);
  MappedRegion fresh = unpack(packed);
  if (is_kept && fresh) write_cached(name, identity, std::array{Bytes(fresh.bytes())});
  return fresh;
}

__attribute__((noreturn)) void throw_bad_alloc() { throw std::bad_alloc(); }

}  // namespace

bool DwarfFile::offers(const ElfFile& file, Purpose purpose) {
  const std::string_view main_part = purpose == Purpose::kFrames ? "frame" : "info";
  return std::ranges::any_of(file.sections(), [&](const ElfFile::Section& section) {
    return !section.bytes.empty() && dwarf_part(section.name) == main_part;
  });
}

Bytes DwarfFile::read_part(const ElfFile& file, std::string_view part, std::vector<MappedRegion>& unpacked) {
  for (const ElfFile::Section& section : file.sections()) {
    if (dwarf_part(section.name) != part) continue;
    const std::optional<Packed> packed = packing_of(section, file.is_64_bit());
    return packed ? unpacked.emplace_back(unpack(*packed)).bytes() : section.bytes;
  }
  return {};
}

// An ELF file of new headers, the stored file, and the sections that have been unpacked. None of them is copied.
void DwarfFile::make_image(const ElfFile& file, Purpose purpose, Sparseness sparseness) {
  constexpr size_t kMostSections = 64;
  std::map<std::string, SectionPlace> places;
  std::vector<MappedRegion> parts(1);
  std::optional<Packed> sparse;
  if (!parts.emplace_back(file.new_mapping())) return;
  uint64_t end = in_whole_pages(file.bytes().size());
  for (const ElfFile::Section& stored : file.sections()) {
    const std::string_view part = dwarf_part(stored.name);
    const std::string name = fmt::format(".debug_{}{}", part, stored.name.ends_with(".dwo") ? ".dwo" : "");
    // Given the link to dwz's shared file, libdw might open that by itself, without checking that it is the right one.
    if (part.empty() || part == "sup" || stored.bytes.empty() || places.contains(name)) continue;
    if (const std::optional<Packed> packed = packing_of(stored, file.is_64_bit()); !packed) {
      places[name] = {static_cast<uint64_t>(stored.bytes.data() - file.bytes().data()), stored.bytes.size()};
    } else if (packed->size > 0 && is_needed(part, purpose)) {
      const bool is_sparse =
          name == ".debug_info" && packed->method == ELFCOMPRESS_ZLIB && packed->size >= sparseness.from;
      if (is_sparse) sparse = packed;
      if (!parts.emplace_back(is_sparse ? room_for(*packed) : unpack_or_recall(file, part, *packed))) return;
      places[name] = {end, packed->size};
      end += in_whole_pages(parts.back().bytes().size());
    }
    if (places.size() == kMostSections) break;
  }
  const std::string headers = elf_headers_of(places, file.machine(), page_size());
  parts.front() = MappedRegion::anonymous(headers.size());
  if (!parts.front()) return;
  std::ranges::copy(headers, parts.front().bytes().begin());
  image_ = MappedRegion::joined(std::move(parts));
  if (!image_) return;
  for (const auto& [name, place] : places) {
    const std::span<uint8_t> bytes = image_.bytes().subspan(headers.size() + place.offset, place.size);
    sections_[name] = bytes;
    if (sparse && name == ".debug_info") sparse_info_.emplace(sparse->bytes, bytes, sparseness.part_size);
  }
}

Bytes DwarfFile::section(const std::string& part) const {
  const auto found = sections_.find(".debug_" + part);
  return found == sections_.end() ? Bytes{} : found->second;
}

std::unique_ptr<DwarfFile> DwarfFile::open(const ElfFile& file, Purpose purpose, Sparseness sparseness) {
  std::unique_ptr<DwarfFile> result(new DwarfFile);
  errno = 0;
  result->make_image(file, purpose, sparseness);
  const std::span<uint8_t> image = result->image_.bytes();
  if (image.empty()) return nullptr;
  result->elf_.reset(elf_memory(reinterpret_cast<char*>(image.data()), image.size()));
  result->dwarf_ = dwarf_begin_elf(result->elf_.get(), DWARF_C_READ, nullptr);
  if (result->dwarf_ == nullptr) return nullptr;
  dwarf_new_oom_handler(result->dwarf_, throw_bad_alloc);  // Its own ends the process.
  return result;
}

DwarfFile::~DwarfFile() { dwarf_end(dwarf_); }

}  // namespace prof
