#include "symbolize/dwarf/line_table.h"

#include <dwarf.h>

#include "symbolize/dwarf/unit_header.h"

namespace prof {
namespace {

constexpr size_t kRowsInStretch = 32;

struct FieldValue {
  uint64_t number = 0;
  std::string_view text;
};

/// Empty for a form that no compiler writes in a table of files.
std::optional<FieldValue> read_field(ByteReader& reader, uint64_t form, const LineSections& sections, bool is_64_bit) {
  switch (form) {
    case DW_FORM_string: return FieldValue{.text = reader.c_string()};
    case DW_FORM_line_strp: return FieldValue{.text = text_at(sections.line_strings, read_offset(reader, is_64_bit))};
    case DW_FORM_strp: return FieldValue{.text = text_at(sections.strings, read_offset(reader, is_64_bit))};
    case DW_FORM_udata: return FieldValue{reader.uleb128()};
    case DW_FORM_data1: return FieldValue{reader.u8()};
    case DW_FORM_data2: return FieldValue{reader.u16()};
    case DW_FORM_data4: return FieldValue{reader.u32()};
    case DW_FORM_data8: return FieldValue{reader.u64()};
    case DW_FORM_data16: return FieldValue{reader.take(16).size()};
    case DW_FORM_block: return FieldValue{reader.take(reader.uleb128()).size()};
    default: return std::nullopt;
  }
}

}  // namespace

LineTable::LineTable(const LineSections& sections, uint64_t offset) {
  if (read_header(sections, offset)) index();
}

bool LineTable::read_header(const LineSections& sections, uint64_t offset) {
  ByteReader section(sections.lines, offset);
  const UnitLength length = read_unit_length(section);
  ByteReader unit(section.take(length.bytes));
  const uint16_t version = unit.u16();
  if (version >= 5) unit.take(2);  // The sizes of an address and of a segment.
  ByteReader header(unit.take(read_offset(unit, length.is_64_bit)));
  program_ = unit.take(unit.remaining());
  instruction_size_ = header.u8();
  header.take(version >= 4 ? 2 : 1);  // The operations in an instruction, and whether rows are statements.
  line_base_ = header.read<int8_t>();
  line_range_ = header.u8();
  operand_counts_ = header.take(header.u8() - uint64_t{1});
  if (!header.ok() || version < 2 || version > 5 || line_range_ == 0) return false;
  if (version < 5) {
    read_old_files(header);
  } else {
    folders_ = read_entries(header, sections, length.is_64_bit);
    files_ = read_entries(header, sections, length.is_64_bit);
  }
  if (!header.ok()) files_.clear();
  return header.ok();
}

// Both lists are counted from 1.
void LineTable::read_old_files(ByteReader& header) {
  folders_.resize(1);
  files_.resize(1);
  for (std::string_view name; !(name = header.c_string()).empty();) folders_.push_back({name});
  for (std::string_view name; !(name = header.c_string()).empty();) {
    files_.push_back({name, header.uleb128()});
    header.uleb128();  // Its time.
    header.uleb128();  // Its size.
  }
}

std::vector<LineTable::File> LineTable::read_entries(ByteReader& header, const LineSections& sections, bool is_64_bit) {
  std::vector<std::pair<uint64_t, uint64_t>> fields(header.u8());
  for (auto& [meaning, form] : fields) {
    meaning = header.uleb128();
    form = header.uleb128();
  }
  std::vector<File> entries;
  for (uint64_t left = header.uleb128(); left > 0 && header.ok() && !fields.empty(); --left) {
    File& entry = entries.emplace_back();
    for (const auto& [meaning, form] : fields) {
      const std::optional<FieldValue> value = read_field(header, form, sections, is_64_bit);
      if (!value) header.take(UINT64_MAX);
      if (value && meaning == DW_LNCT_path) entry.name = value->text;
      if (value && meaning == DW_LNCT_directory_index) entry.folder = value->number;
    }
  }
  return entries;
}

bool LineTable::next_row(State& state) const {
  if (state.ends_sequence) state = {.offset = state.offset};
  ByteReader program(program_, state.offset);
  Row& row = state.row;
  const auto first_special = static_cast<unsigned>(operand_counts_.size() + 1);
  const auto advance = [&](uint64_t instructions) { row.address.value += instructions * instruction_size_; };
  for (bool has_row = false; !has_row && program.ok();) {
    const unsigned opcode = program.u8();
    if (opcode >= first_special) {
      advance((opcode - first_special) / line_range_);
      row.line += static_cast<uint32_t>(line_base_) + (opcode - first_special) % line_range_;
      break;
    }
    switch (opcode) {
      case 0: {
        ByteReader extended(program.take(program.uleb128()));
        const uint8_t kind = extended.u8();
        if (kind == DW_LNE_set_address) row.address = {read_offset(extended, extended.remaining() == 8)};
        has_row = state.ends_sequence = kind == DW_LNE_end_sequence;
        break;
      }
      case DW_LNS_copy: has_row = true; break;
      case DW_LNS_advance_pc: advance(program.uleb128()); break;
      case DW_LNS_advance_line: row.line += static_cast<uint32_t>(program.sleb128()); break;
      case DW_LNS_set_file: row.file = static_cast<uint32_t>(program.uleb128()); break;
      case DW_LNS_const_add_pc: advance((255 - first_special) / line_range_); break;
      case DW_LNS_fixed_advance_pc: row.address.value += program.u16(); break;
      default:
        for (uint8_t left = operand_counts_[opcode - 1]; left > 0 && program.ok(); --left) program.uleb128();
    }
  }
  state.offset = program.offset();
  return program.ok();
}

void LineTable::index() {
  size_t finished = 0;  // The stretches of the sequences that have ended.
  size_t rows = 0;
  ElfAddress last;
  for (State state; next_row(state); last = state.row.address) {
    const bool is_first = stretches_.size() == finished;
    if (!is_first) stretches_.back().end = state.row.address;
    if (state.ends_sequence) {
      if (!is_first && is_discarded(stretches_[finished].first.row.address)) stretches_.resize(finished);
      finished = stretches_.size();
    } else if (is_first || (++rows >= kRowsInStretch && state.row.address != last)) {
      stretches_.push_back({state});
      rows = 0;
    }
  }
  stretches_.resize(finished);
  std::ranges::sort(stretches_, {}, [](const Stretch& stretch) { return stretch.first.row.address; });
  ElfAddress reach;
  for (Stretch& stretch : stretches_) stretch.reach = reach = std::max(reach, stretch.end);
}

std::vector<LineTable::Row> LineTable::rows_at(ElfAddress address) const {
  constexpr size_t kMostOverlaps = 4096;
  std::vector<const Stretch*> covering;
  auto place = std::ranges::upper_bound(stretches_, address, {}, [](const Stretch& s) { return s.first.row.address; });
  for (size_t tried = 0; place != stretches_.begin() && (--place)->reach > address && tried < kMostOverlaps; ++tried) {
    if (place->end > address) covering.push_back(&*place);
  }
  std::ranges::sort(covering, {}, [](const Stretch* stretch) { return stretch->first.offset; });
  std::vector<Row> rows;
  for (const Stretch* stretch : covering) {
    const size_t others = rows.size();
    State state = stretch->first;
    do {
      if (rows.size() > others && rows.back().address != state.row.address) rows.resize(others);
      rows.push_back(state.row);
    } while (next_row(state) && state.row.address <= address);
  }
  return rows;
}

std::string LineTable::file_name(uint64_t number) const {
  if (number >= files_.size() || files_[number].name.empty()) return {};
  const auto [name, folder] = files_[number];
  if (name.starts_with('/') || folder >= folders_.size() || folders_[folder].name.empty()) return std::string(name);
  return std::string(folders_[folder].name).append("/").append(name);
}

}  // namespace prof
