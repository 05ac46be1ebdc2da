#include "core/binary/fde_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <ranges>

namespace prof {
namespace {

constexpr uint8_t kFormatBits = 0x0f;
constexpr uint8_t kBaseBits = 0x70;

/// Reads a pointer in one of .eh_frame's encodings. `base` is the address of the reader's first byte.
uint64_t read_pointer(ByteReader& reader, uint8_t encoding, ElfAddress base, bool is_64_bit) {
  const uint64_t origin = (encoding & kBaseBits) == DW_EH_PE_pcrel ? base.value + reader.offset() : 0;
  switch (encoding & kFormatBits) {
    case DW_EH_PE_absptr: return origin + (is_64_bit ? reader.u64() : reader.u32());
    case DW_EH_PE_uleb128: return origin + reader.uleb128();
    case DW_EH_PE_udata2: return origin + reader.u16();
    case DW_EH_PE_udata4: return origin + reader.u32();
    case DW_EH_PE_sleb128: return origin + static_cast<uint64_t>(reader.sleb128());
    case DW_EH_PE_sdata2: return origin + static_cast<uint64_t>(int64_t{reader.read<int16_t>()});
    case DW_EH_PE_sdata4: return origin + static_cast<uint64_t>(int64_t{reader.read<int32_t>()});
    default: return origin + reader.u64();
  }
}

uint8_t address_encoding(const Dwarf_CIE& cie, bool is_64_bit) {
  ByteReader data({cie.augmentation_data, cie.augmentation_data == nullptr ? 0 : cie.augmentation_data_size});
  for (const char letter : std::string_view(cie.augmentation)) {
    if (letter == 'R') return data.u8();
    if (letter == 'L') data.u8();
    if (letter == 'P') read_pointer(data, data.u8(), {}, is_64_bit);
  }
  return DW_EH_PE_absptr;
}

bool decode_entry(const ElfFile& file, Bytes frames, uint64_t offset, uint64_t& next, Dwarf_CFI_Entry& entry) {
  Elf_Data data{.d_buf = const_cast<uint8_t*>(frames.data()), .d_type = ELF_T_BYTE, .d_size = frames.size()};
  next = UINT64_MAX;
  return offset < frames.size() && dwarf_next_cfi(file.bytes().data(), &data, true, offset, &next, &entry) == 0;
}

}  // namespace

FdeIndex::FdeIndex(const ElfFile& file) : file_(file) {
  if (const std::optional<ElfAddress> header = file.eh_frame_header()) read_header(*header);
  if (const ElfFile::Section* section = file.section(".eh_frame")) {
    frames_start_ = section->range.start;
    frames_ = section->bytes;
  }
  if (table_.empty()) scan();
}

void FdeIndex::read_header(ElfAddress header) {
  ByteReader reader(file_.bytes_at(header));
  const auto [version, start_encoding, count_encoding, table_encoding] = reader.read<std::array<uint8_t, 4>>();
  frames_start_ = {read_pointer(reader, start_encoding, header, file_.is_64_bit())};
  if (!reader.ok() || version != 1) return;
  frames_ = file_.bytes_at(frames_start_);
  header_ = header;
  if (count_encoding == DW_EH_PE_udata4 && table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
    table_ = reader.take(uint64_t{reader.u32()} * 8);
  }
}

void FdeIndex::scan() {
  for (uint64_t offset = 0, next = 0; offset < frames_.size(); offset = std::max(next, offset + 1)) {
    if (const std::optional<ElfRange> range = read_entry(offset, next)) scanned_.push_back(*range);
  }
  std::ranges::stable_sort(scanned_, {}, &ElfRange::start);
}

std::optional<uint8_t> FdeIndex::encoding_of(uint64_t cie) const {
  const auto [known, is_new] = encodings_.try_emplace(cie);
  Dwarf_CFI_Entry entry{};
  uint64_t next = 0;
  if (is_new && decode_entry(file_, frames_, cie, next, entry) && dwarf_cfi_cie_p(&entry)) {
    known->second = address_encoding(entry.cie, file_.is_64_bit());
  }
  return known->second;
}

std::optional<ElfRange> FdeIndex::read_entry(uint64_t offset, uint64_t& next) const {
  Dwarf_CFI_Entry entry{};
  if (!decode_entry(file_, frames_, offset, next, entry) || dwarf_cfi_cie_p(&entry)) return std::nullopt;
  const std::optional<uint8_t> encoding = encoding_of(entry.fde.CIE_pointer);
  if (!encoding) return std::nullopt;
  ByteReader reader(frames_, static_cast<uint64_t>(entry.fde.start - frames_.data()));
  const ElfAddress start{read_pointer(reader, *encoding, frames_start_, file_.is_64_bit())};
  const ElfAddress end = start + read_pointer(reader, *encoding & kFormatBits, frames_start_, file_.is_64_bit());
  return reader.ok() && start < end ? std::optional(ElfRange{start, end}) : std::nullopt;
}

uint32_t FdeIndex::count() const { return static_cast<uint32_t>(table_.empty() ? scanned_.size() : table_.size() / 8); }

ElfAddress FdeIndex::start_of(uint32_t index) const {
  if (table_.empty()) return scanned_[index].start;
  return header_ + static_cast<uint64_t>(int64_t{ByteReader(table_, uint64_t{index} * 8).read<int32_t>()});
}

ElfRange FdeIndex::range_of(uint32_t index) const {
  if (table_.empty()) return scanned_[index];
  const ElfAddress entry =
      header_ + static_cast<uint64_t>(int64_t{ByteReader(table_, uint64_t{index} * 8 + 4).read<int32_t>()});
  uint64_t next = 0;
  return read_entry(entry - frames_start_, next).value_or(ElfRange{});
}

uint32_t FdeIndex::first_after(ElfAddress address) const {
  const auto indexes = std::views::iota(uint32_t{0}, count());
  return static_cast<uint32_t>(std::ranges::upper_bound(indexes, address, {}, [&](uint32_t i) { return start_of(i); }) -
                               indexes.begin());
}

std::optional<ElfRange> FdeIndex::find(ElfAddress address) const {
  const uint32_t after = first_after(address);
  const ElfRange range = after == 0 ? ElfRange{} : range_of(after - 1);
  return range.contains(address) ? std::optional(range) : std::nullopt;
}

ElfRange FdeIndex::gap_around(ElfAddress address) const {
  const uint32_t after = first_after(address);
  return {after == 0 ? ElfAddress{0} : range_of(after - 1).end,
          after == count() ? ElfAddress{UINT64_MAX} : start_of(after)};
}

}  // namespace prof
