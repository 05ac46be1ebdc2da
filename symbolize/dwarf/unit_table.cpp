#include "symbolize/dwarf/unit_table.h"

#include <dwarf.h>

#include "symbolize/dwarf/unit_header.h"

namespace prof {
namespace {

/// Corrupt entries can refer to each other in a circle.
constexpr int kMostReferences = 16;

}  // namespace

void for_each_range(Dwarf_Die die, absl::FunctionRef<void(ElfRange)> visit) {
  Dwarf_Addr base = 0;
  ElfRange range;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &range.start.value, &range.end.value)) > 0;) {
    if (!is_discarded(range.start) && range.start < range.end) visit(range);
  }
}

UnitTable::UnitTable(DwarfFile& file) : file_(file), section_(file.section("info")) { read_aranges(); }

// libdw's own reader would look into every unit.
void UnitTable::read_aranges() {
  for (ByteReader section(file_.section("aranges")); section.remaining() > 0;) {
    const size_t start = section.offset();
    const UnitLength length = read_unit_length(section);
    const size_t before = section.offset() - start;
    ByteReader set(section.take(length.bytes));
    const uint16_t version = set.u16();
    const uint64_t unit = read_offset(set, length.is_64_bit);
    const size_t size = set.u8();
    if (set.u8() != 0 || version != 2 || (size != 4 && size != 8)) continue;
    set.take(-(before + set.offset()) % (2 * size));
    while (set.remaining() >= 2 * size) {
      const ElfAddress first{read_offset(set, size == 8)};
      const ElfAddress end = first + read_offset(set, size == 8);
      if (is_discarded(first) || end <= first) continue;
      listed_.add({first, end}, unit);
      if (listed_units_.empty() || listed_units_.back() != unit) listed_units_.push_back(unit);
    }
  }
  std::ranges::sort(listed_units_);
}

bool UnitTable::load(uint64_t start, uint64_t end) {
  return file_.sparse_info() == nullptr || file_.sparse_info()->load(start, end);
}

bool UnitTable::find_next_unit() {
  constexpr uint64_t kLongestLength = 12;
  Unit unit{.start = units_.empty() ? 0 : units_.back().end};
  if (std::exchange(has_ended_, true) || section_.size() - unit.start < kLongestLength ||
      !load(unit.start, unit.start + kLongestLength))
    return false;
  ByteReader header(section_, unit.start);
  header.take(read_unit_length(header).bytes);
  unit.end = header.offset();
  if (!load(unit.start, unit.end) ||
      dwarf_get_units(file_.get(), last_unit_, &last_unit_, nullptr, nullptr, &unit.root, nullptr) != 0)
    return false;
  if (unit.root.addr != nullptr && !std::ranges::binary_search(listed_units_, unit.start))
    unlisted_.add(unit.root, unit.start);
  units_.push_back(unit);
  has_ended_ = false;
  return true;
}

void UnitTable::find_all() {
  while (find_next_unit()) continue;
}

std::optional<uint64_t> UnitTable::unit_at(ElfAddress address) {
  if (const std::optional<uint64_t> unit = listed_.find(address)) return unit;
  find_all();
  return unlisted_.find(address);
}

std::optional<Dwarf_Die> UnitTable::root_of(uint64_t offset) {
  while (units_.empty() || units_.back().end <= offset) {
    if (!find_next_unit()) return std::nullopt;
  }
  const Unit& unit = *std::ranges::upper_bound(units_, offset, {}, &Unit::end);
  SparseSection* sparse = file_.sparse_info();
  if (unit.root.addr == nullptr || (sparse != nullptr && !sparse->hold(unit.start, unit.end))) return std::nullopt;
  return unit.root;
}

std::optional<Dwarf_Die> UnitTable::referent_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  if (dwarf_attr(&die, name, &attribute) == nullptr) return std::nullopt;
  const unsigned form = dwarf_whatform(&attribute);
  const auto bare_value = [&](size_t size) {
    ByteReader value(slice(section_, static_cast<uint64_t>(attribute.valp - section_.data())));
    return read_offset(value, size == 8);
  };
  Dwarf* const dwarf = dwarf_cu_getdwarf(die.cu);
  if (form == DW_FORM_ref_sig8) return std::nullopt;  // That is a type, in a unit that could be anywhere.
  if (dwarf == file_.get() && (form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8)) {
    // libdw 0.188 looks these up in the file that refers, and not in the supplementary one.
    const Dwarf_Off offset = bare_value(form == DW_FORM_ref_sup4 ? 4 : 8);
    return dwarf_offdie(dwarf_getalt(dwarf), offset, &die) != nullptr ? std::optional(die) : std::nullopt;
  }
  if (dwarf == file_.get() && form == DW_FORM_ref_addr) {
    Dwarf_Half version = 0;
    uint8_t address_size = 0;
    uint8_t offset_size = 0;
    dwarf_cu_info(die.cu, &version, nullptr, nullptr, nullptr, nullptr, &address_size, &offset_size);
    if (!root_of(bare_value(version == 2 ? address_size : offset_size))) return std::nullopt;
  }
  return dwarf_formref_die(&attribute, &die) != nullptr ? std::optional(die) : std::nullopt;
}

std::optional<Dwarf_Die> UnitTable::model_of(Dwarf_Die die) {
  const std::optional<Dwarf_Die> origin = referent_of(die, DW_AT_abstract_origin);
  return origin ? origin : referent_of(die, DW_AT_specification);
}

Dwarf_Attribute* UnitTable::inherited(Dwarf_Die die, unsigned name, Dwarf_Attribute& attribute) {
  std::optional<Dwarf_Die> holder = die;
  for (int step = 0; holder && step < kMostReferences; ++step, holder = model_of(*holder)) {
    if (dwarf_attr(&*holder, name, &attribute) != nullptr) return &attribute;
  }
  return nullptr;
}

Dwarf_Die UnitTable::declaration_of(Dwarf_Die die) {
  for (int step = 0; step < kMostReferences; ++step) {
    const std::optional<Dwarf_Die> next = model_of(die);
    if (!next) break;
    die = *next;
  }
  return die;
}

const char* UnitTable::text_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(inherited(die, name, attribute));
}

std::optional<Dwarf_Word> UnitTable::number_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(inherited(die, name, attribute), &value) == 0 ? std::optional(value) : std::nullopt;
}

void UnitTable::for_each_root(absl::FunctionRef<void(Dwarf_Die)> visit) {
  for (size_t index = 0; index < units_.size() || find_next_unit(); ++index) {
    release();
    if (const std::optional<Dwarf_Die> root = root_of(units_[index].start)) visit(*root);
  }
}

void UnitTable::release() {
  if (file_.sparse_info() != nullptr) file_.sparse_info()->release();
}

}  // namespace prof
