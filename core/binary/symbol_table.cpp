#include "core/binary/symbol_table.h"

#include <elf.h>

#include <numeric>
#include <tuple>

#include "core/binary/derived_file.h"

namespace prof {
namespace {

Elf64_Sym read_symbol(ByteReader& reader, bool is_64_bit) {
  if (is_64_bit) return reader.read<Elf64_Sym>();
  const auto narrow = reader.read<Elf32_Sym>();
  return {narrow.st_name, narrow.st_info, narrow.st_other, narrow.st_shndx, narrow.st_value, narrow.st_size};
}

/// The dynamic symbols and their names, for a file that has lost its section headers.
std::pair<Bytes, Bytes> dynamic_symbols(const ElfFile& file) {
  const std::optional<ElfAddress> table = file.dynamic_table();
  if (!table || !file.is_64_bit()) return {};
  ElfAddress symbols;
  ElfAddress names;
  uint64_t names_size = 0;
  ByteReader reader(file.bytes_at(*table));
  for (auto entry = reader.read<Elf64_Dyn>(); entry.d_tag != DT_NULL; entry = reader.read<Elf64_Dyn>()) {
    if (entry.d_tag == DT_SYMTAB) symbols = {entry.d_un.d_ptr};
    if (entry.d_tag == DT_STRTAB) names = {entry.d_un.d_ptr};
    if (entry.d_tag == DT_STRSZ) names_size = entry.d_un.d_val;
  }
  // Nothing states the table's size, but it ends no later than where the next table starts.
  ElfAddress end = names;
  reader = ByteReader(file.bytes_at(*table));
  for (auto entry = reader.read<Elf64_Dyn>(); entry.d_tag != DT_NULL; entry = reader.read<Elf64_Dyn>()) {
    const bool is_table = entry.d_tag == DT_VERSYM || entry.d_tag == DT_GNU_HASH || entry.d_tag == DT_HASH;
    if (is_table && symbols.value < entry.d_un.d_ptr) end = std::min(end, ElfAddress{entry.d_un.d_ptr});
  }
  if (end <= symbols) return {};
  return {slice(file.bytes_at(symbols), 0, end - symbols), slice(file.bytes_at(names), 0, names_size)};
}

/// Each table, with its names.
std::vector<std::pair<Bytes, Bytes>> tables_of(const ElfFile& file) {
  const auto& sections = file.sections();
  if (sections.empty()) return {dynamic_symbols(file)};
  std::vector<std::pair<Bytes, Bytes>> tables;
  for (const uint32_t type : {uint32_t{SHT_SYMTAB}, uint32_t{SHT_DYNSYM}}) {
    const auto table = std::ranges::find(sections, type, &ElfFile::Section::type);
    if (table != sections.end() && table->link < sections.size())
      tables.emplace_back(table->bytes, sections[table->link].bytes);
  }
  return tables;
}

}  // namespace

void for_each_function(const ElfFile& file, const std::function<void(const Symbol&, bool is_defined)>& take) {
  for (const auto& [symbols, names] : tables_of(file)) {
    for (ByteReader reader(symbols); reader.remaining() > 0;) {
      const Elf64_Sym symbol = read_symbol(reader, file.is_64_bit());
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
      take({text_at(names, symbol.st_name), {{symbol.st_value}, {symbol.st_value + symbol.st_size}}},
           symbol.st_shndx != SHN_UNDEF);
    }
  }
}

void for_each_symbol_name(const ElfFile& file, const std::function<void(std::string_view, bool is_variable)>& take) {
  for (const auto& [symbols, names] : tables_of(file)) {
    for (ByteReader reader(symbols); reader.remaining() > 0;) {
      const Elf64_Sym symbol = read_symbol(reader, file.is_64_bit());
      take(text_at(names, symbol.st_name), ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF);
    }
  }
}

void for_each_variable(const ElfFile& file, const std::function<void(const Symbol&)>& take, uint64_t largest) {
  for (const auto& [symbols, names] : tables_of(file)) {
    for (ByteReader reader(symbols); reader.remaining() > 0;) {
      const Elf64_Sym symbol = read_symbol(reader, file.is_64_bit());
      if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF && symbol.st_size <= largest)
        take({text_at(names, symbol.st_name), {{symbol.st_value}, {symbol.st_value + symbol.st_size}}});
    }
  }
}

SymbolTable::SymbolTable(std::span<const ElfFile* const> files) {
  constexpr size_t kFewestKept = 4096;
  std::vector<std::pair<const ElfFile*, Bytes>> tables;
  size_t most = 0;
  for (const ElfFile* file : files) {
    for (const auto& [symbols, names] : tables_of(*file)) {
      tables.emplace_back(file, symbols);
      string_tables_.push_back(names);
      most += symbols.size() / sizeof(Elf64_Sym);
    }
  }
  const DerivedFile kept(files.first(most < kFewestKept ? 0 : files.size()), "symbols");
  if (std::optional<CachedFile> cached = kept.read()) {
    entries_ = items_in<Entry>(cached->content);
    recalled_ = std::move(cached->region);
    return;
  }
  made_.reserve(most);
  for (uint8_t table = 0; const auto& [file, symbols] : tables) add(*file, symbols, table++);
  sort();
  entries_ = made_;
  kept.write(std::array{bytes_of_items(entries_)});
}

// A runtime that is read from outside may exit while this is built, and a comparison sort would be most of the time.
void SymbolTable::sort() {
  constexpr int kDigitBits = 11;
  uint64_t varying = 0;
  for (const Entry& entry : made_) varying |= entry.range.start.value ^ made_.front().range.start.value;
  std::vector<Entry> sorted(made_.size());
  for (int shift = 0; shift < 64 && varying >> shift != 0; shift += kDigitBits) {
    const auto digit = [&](const Entry& entry) { return (entry.range.start.value >> shift) % (1 << kDigitBits); };
    std::array<size_t, 1 << kDigitBits> places{};
    for (const Entry& entry : made_) ++places[digit(entry)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
    for (const Entry& entry : made_) sorted[places[digit(entry)]++] = entry;
    made_.swap(sorted);
  }
}

void SymbolTable::add(const ElfFile& file, Bytes symbols, uint8_t table) {
  const Bytes names = string_tables_[table];
  const auto& sections = file.sections();
  for (ByteReader reader(symbols); reader.remaining() > 0;) {
    const Elf64_Sym symbol = read_symbol(reader, file.is_64_bit());
    const unsigned type = ELF64_ST_TYPE(symbol.st_info);
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_name == 0 || symbol.st_name >= names.size()) continue;
    const ElfFile::Section* home = symbol.st_shndx < sections.size() ? &sections[symbol.st_shndx] : nullptr;
    const bool in_code = home != nullptr && (home->flags & SHF_EXECINSTR) != 0;
    // Assembly often leaves its labels untyped. Those starting with $ or . are the assembler's own.
    const bool is_label = type == STT_NOTYPE && in_code && names[symbol.st_name] != '$' && names[symbol.st_name] != '.';
    if (type != STT_FUNC && type != STT_GNU_IFUNC && !is_label) continue;
    const ElfAddress start{symbol.st_value};
    ElfAddress end = start + symbol.st_size;
    if (symbol.st_size == 0 && in_code) end = home->range.end;
    if (start >= end) continue;
    made_.push_back({{start, end},
                     symbol.st_name,
                     table,
                     static_cast<uint8_t>(ELF64_ST_BIND(symbol.st_info)),
                     static_cast<uint16_t>(symbol.st_size != 0)});
  }
}

std::string_view SymbolTable::name_of(const Entry& entry) const {
  const std::string_view name =
      text_at(entry.names < string_tables_.size() ? string_tables_[entry.names] : Bytes{}, entry.name);
  return name.substr(0, name.find('@', 1));  // Without the symbol version.
}

const SymbolTable::Entry* SymbolTable::best_alias(std::span<const Entry> aliases, ElfAddress address) const {
  const auto rank = [&](const Entry& entry) {
    const std::string_view name = name_of(entry);
    // The vDSO's short names are also those of the libc functions that call it.
    if (name.starts_with("__vdso_")) return std::tuple(false, false, size_t{0}, false, size_t{0}, name);
    const size_t underscores = name.starts_with("_Z") || name.starts_with("_R") ? 0 : name.find_first_not_of('_');
    return std::tuple(entry.sized == 0, entry.binding == STB_LOCAL, underscores, entry.binding == STB_WEAK, name.size(),
                      name);
  };
  const bool any_sized = std::ranges::any_of(aliases, [](const Entry& entry) { return entry.sized != 0; });
  const Entry* best = nullptr;
  for (const Entry& entry : aliases) {
    if (entry.range.contains(address) && (entry.sized != 0) == any_sized &&
        (best == nullptr || rank(entry) < rank(*best))) {
      best = &entry;
    }
  }
  return best;
}

std::vector<std::string_view> SymbolTable::names_at(ElfAddress start) const {
  std::vector<std::string_view> names;
  for (const Entry& entry :
       std::ranges::equal_range(entries_, start, {}, [](const Entry& each) { return each.range.start; }))
    names.push_back(name_of(entry));
  return names;
}

ElfAddress SymbolTable::next_start(ElfAddress address) const {
  const auto after =
      std::ranges::upper_bound(entries_, address, {}, [](const Entry& entry) { return entry.range.start; });
  return after == entries_.end() ? ElfAddress{UINT64_MAX} : after->range.start;
}

std::optional<Symbol> SymbolTable::find(ElfAddress address) const {
  const auto start_of = [](const Entry& entry) { return entry.range.start; };
  const auto after = std::ranges::upper_bound(entries_, address, {}, start_of);
  std::optional<Symbol> label;
  // A function may enclose labels and smaller functions, so look a little way back for one that covers the address.
  constexpr int kLookBack = 16;
  auto end = after;
  for (int step = 0; step < kLookBack && end != entries_.begin(); ++step) {
    auto first = std::prev(end);
    while (first != entries_.begin() && std::prev(first)->range.start == first->range.start) --first;
    if (const Entry* best = best_alias({first, end}, address)) {
      if (best->sized != 0) return Symbol{name_of(*best), best->range};
      if (step == 0) {
        const ElfAddress limit =
            after == entries_.end() ? best->range.end : std::min(best->range.end, start_of(*after));
        label = Symbol{name_of(*best), {best->range.start, limit}, false};
      }
    }
    end = first;
  }
  return label;
}

}  // namespace prof
