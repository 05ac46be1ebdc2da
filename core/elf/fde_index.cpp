#include "core/elf/fde_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <map>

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

std::pair<ElfAddress, Bytes> locate_eh_frame(const ElfFile& file) {
  if (const ElfFile::Section* section = file.section(".eh_frame")) return {section->range.start, section->bytes};
  const std::optional<ElfAddress> header = file.eh_frame_header();
  if (!header) return {};
  ByteReader reader(file.bytes_at(*header), 1);
  const uint8_t encoding = reader.u8();
  reader.take(2);
  const ElfAddress start{read_pointer(reader, encoding, *header, file.is_64_bit())};
  return {start, reader.ok() ? file.bytes_at(start) : Bytes{}};
}

}  // namespace

FdeIndex::FdeIndex(const ElfFile& file) {
  const auto [base, bytes] = locate_eh_frame(file);
  if (bytes.empty()) return;
  Elf_Data data{.d_buf = const_cast<uint8_t*>(bytes.data()), .d_type = ELF_T_BYTE, .d_size = bytes.size()};
  std::map<Dwarf_Off, uint8_t> encodings;
  Dwarf_CFI_Entry entry{};
  for (Dwarf_Off offset = 0, next = 0; dwarf_next_cfi(file.bytes().data(), &data, true, offset, &next, &entry) == 0;
       offset = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      encodings[offset] = address_encoding(entry.cie, file.is_64_bit());
      continue;
    }
    const auto cie = encodings.find(entry.fde.CIE_pointer);
    if (cie == encodings.end()) continue;
    ByteReader reader(bytes, static_cast<uint64_t>(entry.fde.start - bytes.data()));
    const ElfAddress start{read_pointer(reader, cie->second, base, file.is_64_bit())};
    const ElfAddress end = start + read_pointer(reader, cie->second & kFormatBits, base, file.is_64_bit());
    if (reader.ok() && start < end) ranges_.push_back({start, end});
  }
  std::ranges::stable_sort(ranges_, {}, &ElfRange::start);
}

std::optional<ElfRange> FdeIndex::find(ElfAddress address) const {
  const auto after = std::ranges::upper_bound(ranges_, address, {}, &ElfRange::start);
  if (after == ranges_.begin() || !std::prev(after)->contains(address)) return std::nullopt;
  return *std::prev(after);
}

ElfRange FdeIndex::gap_around(ElfAddress address) const {
  const auto after = std::ranges::upper_bound(ranges_, address, {}, &ElfRange::start);
  return {after == ranges_.begin() ? ElfAddress{0} : std::prev(after)->end,
          after == ranges_.end() ? ElfAddress{UINT64_MAX} : after->start};
}

}  // namespace prof
