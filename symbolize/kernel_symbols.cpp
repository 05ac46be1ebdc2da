#include "symbolize/kernel_symbols.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "core/base/cache_folder.h"
#include "core/base/descriptor.h"
#include "core/base/text.h"
#include "core/binary/shortage.h"

namespace prof {
namespace {

constexpr const char* kCacheName = "kernel-symbols-1";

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
  const uint64_t count = entries_.size();
  write_cached(kCacheName, identity,
               std::array{Bytes(reinterpret_cast<const uint8_t*>(&count), sizeof count),
                          Bytes(reinterpret_cast<const uint8_t*>(entries_.data()), entries().size_bytes()), names()});
}

std::optional<KernelSymbolTable> KernelSymbolTable::from_cache(std::string_view identity) {
  std::optional<CachedFile> cached = read_cached(kCacheName, identity);
  if (!cached) return std::nullopt;
  KernelSymbolTable table;
  table.stored_ = std::move(cached->region);
  ByteReader reader(cached->content);
  const Bytes entries = reader.take(std::min<uint64_t>(reader.u64(), cached->content.size()) * sizeof(Entry));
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

uint64_t KernelSymbolTable::address_of(std::string_view name) const {
  const auto found =
      std::ranges::find(entries(), name, [&](const Entry& entry) { return text_at(names(), entry.name); });
  return found == entries().end() || name.empty() ? 0 : found->address;
}

uint64_t KernelSymbolTable::end_of_code(uint64_t start) const {
  const auto first = std::ranges::upper_bound(entries(), start, {}, &Entry::address);
  const auto found = std::ranges::find(first, entries().end(), 0, &Entry::name);
  return found == entries().end() ? start : found->address;
}

KernelSymbols::KernelSymbols(const std::optional<RecordedKernel>& recorded)
    : modules_(read_file("/proc/modules").value_or("")) {
  std::string identity = read_file("/proc/sys/kernel/random/boot_id").value_or("");
  const bool is_identified = !identity.empty();
  for_each_module(modules_, [&](std::string_view name, uint64_t start, uint64_t end) {
    identity += std::string(name) + ' ' + std::to_string(start) + ' ' + std::to_string(end) + '\n';
  });
  if (is_identified) cached_ = KernelSymbolTable::from_cache(identity);
  if (is_identified && !cached_) live().store(identity);
  if (recorded) align_with(*recorded);
}

void KernelSymbols::align_with(const RecordedKernel& recorded) {
  const auto anchor = [&] { return (cached_ ? *cached_ : live()).address_of(recorded.anchor); };
  const bool is_same_build =
      to_hex(as_bytes(read_file("/sys/kernel/notes").value_or(""))).find(recorded.build_id) != std::string::npos;
  if (!is_same_build || anchor() == 0) {
    cached_.reset();
    live_ = KernelSymbolTable::read(open_regular_file(recorded.symbols_copy).get(), "");
  }
  shift_ = anchor() - recorded.anchor_address;
  const bool is_this_boot = shift_ == 0 && recorded.may_be_this_boot;
  if (anchor() == 0 || recorded.anchor_address == 0 || (!is_this_boot && recorded.build_id.empty())) {
    nameable_ = {0, 0};
  } else if (!is_this_boot) {
    nameable_ = {recorded.anchor_address, (cached_ ? *cached_ : live()).end_of_code(anchor()) - shift_};
  }
}

const KernelSymbolTable& KernelSymbols::live() {
  if (live_) return *live_;
  const Descriptor kallsyms(open("/proc/kallsyms", O_RDONLY | O_CLOEXEC));
  if (!kallsyms) shortage_ = shortage_behind(errno);
  return live_.emplace(KernelSymbolTable::read(kallsyms.get(), modules_));
}

std::string_view KernelSymbols::find(uint64_t address) {
  if (address < nameable_.first || address >= nameable_.second) return {};
  address += shift_;
  const std::string_view name = cached_ ? cached_->find(address) : std::string_view{};
  return name.empty() ? live().find(address) : name;
}

}  // namespace prof
