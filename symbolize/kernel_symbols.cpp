#include "symbolize/kernel_symbols.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <unistd.h>

#include <array>

#include "core/base/cache_folder.h"
#include "core/base/descriptor.h"
#include "core/base/text.h"

namespace prof {
namespace {

constexpr const char* kCacheName = "kernel-symbols-1";

struct CacheHeader {
  uint64_t entry_count = 0;
  uint32_t identity_size = 0;
  uint32_t checksum = 0;  ///< Of all that follows: the entries, the identity and the names.
};

/// Calls `take` with the name, start and end of each line of /proc/modules.
template <class Take>
void for_each_module(std::string_view modules, Take take) {
  while (!modules.empty()) {
    std::string_view line = take_until(modules, '\n');
    const std::string_view name = take_word(line);
    const uint64_t size = parse_integer<uint64_t>(take_word(line)).value_or(0);
    line.remove_prefix(std::min(line.size(), std::min(line.find(" 0x"), line.size()) + 3));
    const uint64_t start = parse_integer<uint64_t>(take_word(line), 16).value_or(0);
    take(name, start, start + size);
  }
}

}  // namespace

void KernelSymbolTable::add_line(std::string_view line) {
  const uint64_t address = parse_integer<uint64_t>(take_until(line, ' '), 16).value_or(0);
  const std::string_view type = take_until(line, ' ');
  const std::string_view name = take_until(line, '\t');
  if (address == 0 || name.empty() || name.starts_with("__pfx_") || name.starts_with('$')) return;
  const bool is_code = (type == "t" || type == "T" || type == "w" || type == "W") && !name.ends_with("_etext");
  entries_.push_back(
      {address, is_code ? static_cast<uint32_t>(names_.size()) : 0, line == "[bpf]" || line.starts_with("[__builtin")});
  if (is_code) (names_ += name) += '\0';
}

KernelSymbolTable KernelSymbolTable::read(int kallsyms, std::string_view modules) {
  KernelSymbolTable table;
  table.entries_.reserve(1 << 18);  // Pages that are never touched cost nothing, and growing would touch twice as many.
  table.names_.reserve(8 << 20);
  std::string unparsed;
  std::array<char, 16384> chunk;
  for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(::read(kallsyms, chunk.data(), chunk.size()))) > 0;) {
    unparsed.append(chunk.data(), static_cast<size_t>(count));
    const size_t whole_lines = unparsed.rfind('\n') + 1;
    for (std::string_view rest(unparsed.data(), whole_lines); !rest.empty();) table.add_line(take_until(rest, '\n'));
    unparsed.erase(0, whole_lines);
  }
  if (table.entries_.empty()) return table;
  // At the front, so that a symbol at the same address wins.
  std::vector<Entry> ends;
  for_each_module(modules, [&](std::string_view /*name*/, uint64_t /*start*/, uint64_t end) { ends.push_back({end}); });
  table.entries_.insert(table.entries_.begin(), ends.begin(), ends.end());
  if (!std::ranges::is_sorted(table.entries_, {}, &Entry::address))
    std::ranges::stable_sort(table.entries_, {}, &Entry::address);
  return table;
}

void KernelSymbolTable::store(std::string_view identity) const {
  if (entries_.empty()) return;
  CacheHeader header{entries_.size(), static_cast<uint32_t>(identity.size())};
  const std::array<Bytes, 4> pieces = {Bytes(reinterpret_cast<const uint8_t*>(&header), sizeof header),
                                       Bytes(reinterpret_cast<const uint8_t*>(entries_.data()), entries().size_bytes()),
                                       as_bytes(identity), names()};
  for (const Bytes piece : std::span(pieces).subspan(1))
    header.checksum = libdeflate_crc32(header.checksum, piece.data(), piece.size());
  write_cached(kCacheName, pieces);
}

std::optional<KernelSymbolTable> KernelSymbolTable::from_cache(std::string_view identity) {
  KernelSymbolTable table;
  table.stored_ = read_cached(kCacheName);
  ByteReader reader(table.stored_.bytes());
  const auto header = reader.read<CacheHeader>();
  const Bytes body = slice(table.stored_.bytes(), sizeof header);
  const Bytes entries = reader.take(std::min<uint64_t>(header.entry_count, body.size()) * sizeof(Entry));
  if (as_text(reader.take(header.identity_size)) != identity || !reader.ok() ||
      libdeflate_crc32(0, body.data(), body.size()) != header.checksum) {
    return std::nullopt;
  }
  table.stored_entries_ = {reinterpret_cast<const Entry*>(entries.data()), entries.size() / sizeof(Entry)};
  table.stored_names_ = reader.take(reader.remaining());
  return table;
}

std::string_view KernelSymbolTable::find(uint64_t address) const {
  constexpr uint64_t kLargestFunction = 1 << 20;  // kallsyms gives no sizes.
  const auto after = std::ranges::upper_bound(entries(), address, {}, &Entry::address);
  if (after == entries().begin()) return {};
  const Entry& entry = *std::prev(after);
  if (address - entry.address > kLargestFunction || (stored_ && entry.is_transient != 0)) return {};
  return text_at(names(), entry.name);
}

KernelSymbols::KernelSymbols() : modules_(read_file("/proc/modules").value_or("")) {
  std::string identity = read_file("/proc/sys/kernel/random/boot_id").value_or("");
  const bool is_identified = !identity.empty();
  for_each_module(modules_, [&](std::string_view name, uint64_t start, uint64_t end) {
    identity += std::string(name) + ' ' + std::to_string(start) + ' ' + std::to_string(end) + '\n';
  });
  if (is_identified) cached_ = KernelSymbolTable::from_cache(identity);
  if (is_identified && !cached_) live().store(identity);
}

const KernelSymbolTable& KernelSymbols::live() {
  if (!live_) live_ = KernelSymbolTable::read(Descriptor(open("/proc/kallsyms", O_RDONLY | O_CLOEXEC)).get(), modules_);
  return *live_;
}

std::string_view KernelSymbols::find(uint64_t address) {
  const std::string_view name = cached_ ? cached_->find(address) : std::string_view{};
  return name.empty() ? live().find(address) : name;
}

}  // namespace prof
