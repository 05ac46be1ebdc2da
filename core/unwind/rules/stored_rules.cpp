#include "core/unwind/rules/stored_rules.h"

#include "core/base/text.h"

namespace prof {
namespace {

/// Of two with one key, the one that reaches further stays.
template <class Entry>
std::vector<Entry> merged(std::span<const Entry> old, std::vector<Entry> added) {
  const auto is_before = [](const Entry& a, const Entry& b) {
    return std::tie(a.key, b.extra) < std::tie(b.key, a.extra);
  };
  std::ranges::sort(added, is_before);
  std::vector<Entry> all(old.size() + added.size());
  std::ranges::merge(old, added, all.begin(), is_before);
  all.erase(std::ranges::unique(all, {}, &Entry::key).begin(), all.end());
  return all;
}

}  // namespace

// The file has the counts, the rules, the sites and the rows.
StoredRules::StoredRules(const ElfFile& file, RuleSet& rules) : rules_(rules), file_(std::array{&file}, "rules") {
  std::optional<CachedFile> cached = file_.read();
  if (!cached) return;
  ByteReader reader(cached->content);
  const auto counts = reader.read<Counts>();
  const std::span packed = items_in<PackedRule>(reader.take(counts.rules * sizeof(PackedRule)));
  const std::span sites = items_in<Entry>(reader.take(counts.sites * sizeof(Entry)));
  if (!reader.ok()) return;
  sites_ = sites;
  rows_ = items_in<Entry>(reader.take(reader.remaining()));
  packed_.assign(packed.begin(), packed.end());
  unpacked_.resize(packed.size());
  region_ = std::move(cached->region);
}

const Rule* StoredRules::unpack(uint32_t number) {
  if (number >= unpacked_.size()) return nullptr;
  if (unpacked_[number] != nullptr) return unpacked_[number];
  const PackedRule& packed = packed_[number];
  if (packed.kind > static_cast<uint8_t>(Rule::Kind::kNone) || packed.cfa_register >= kRegisterCount ||
      packed.count > packed.saved.size())
    return nullptr;
  Rule rule{.kind = std::max(static_cast<Rule::Kind>(packed.kind), Rule::Kind::kGeneral),
            .origin = static_cast<Rule::Origin>(packed.origin),
            .cfa_register = packed.cfa_register,
            .cfa_offset = packed.cfa_offset};
  for (const PackedRule::Saved& saved : std::span(packed.saved).first(packed.count)) {
    if (saved.reg >= kRegisterCount) return nullptr;
    rule.registers.push_back(
        {static_cast<Register>(saved.reg), static_cast<RegisterRule::Kind>(saved.kind), saved.offset});
  }
  return unpacked_[number] = rules_.intern(std::move(rule));
}

std::optional<Site> StoredRules::site(uint64_t key) {
  const auto found = std::ranges::lower_bound(sites_, key, {}, &Entry::key);
  const Rule* rule = found != sites_.end() && found->key == key ? unpack(found->rule) : nullptr;
  return rule == nullptr ? std::nullopt : std::optional(Site{.rule = rule, .audited = found->extra != 0});
}

const Rule* StoredRules::row_at(ElfAddress address) {
  const auto found = std::ranges::upper_bound(rows_, address.value, {}, &Entry::key);
  return found != rows_.end() && found->key - address.value <= found->extra ? unpack(found->rule) : nullptr;
}

// A rule is stored only if it comes back the same.
std::optional<uint32_t> StoredRules::number_of(const Rule* rule) {
  const auto [known, is_new] = numbers_.try_emplace(rule);
  if (!is_new) return known->second;
  const auto text_of = [](const PackedRule& each) { return std::string(as_text(bytes_of(each))); };
  for (auto number = static_cast<uint32_t>(numbers_by_bytes_.size()); number < packed_.size(); ++number)
    numbers_by_bytes_.emplace(text_of(packed_[number]), number);
  PackedRule packed{static_cast<uint8_t>(rule->kind), static_cast<uint8_t>(rule->origin), rule->cfa_register, 0,
                    rule->cfa_offset};
  for (const RegisterRule& saved : rule->registers) {
    if (packed.count == packed.saved.size()) return std::nullopt;
    packed.saved[packed.count++] = {saved.offset, saved.reg, static_cast<uint16_t>(saved.kind)};
  }
  const auto [place, is_added] = numbers_by_bytes_.try_emplace(text_of(packed), packed_.size());
  if (is_added) {
    packed_.push_back(packed);
    unpacked_.push_back(nullptr);
  }
  return known->second = unpack(place->second) == rule ? std::optional(place->second) : std::nullopt;
}

bool StoredRules::has_room() const {
  constexpr size_t kMostEntries = 1 << 18;
  return file_.may_be_kept() && sites_.size() + rows_.size() + new_sites_.size() + new_rows_.size() < kMostEntries;
}

void StoredRules::add_site(uint64_t key, const Site& site) {
  if (!has_room() || site.arrival != Site::Arrival::kCall || site.is_landing) return;
  if (const auto number = number_of(site.rule)) new_sites_.push_back({key, site.audited ? 1U : 0U, *number});
}

void StoredRules::add_row(ElfRange range, const Rule* rule) {
  if (!has_room() || !std::in_range<uint32_t>(range.size())) return;
  if (const auto number = number_of(rule))
    new_rows_.push_back({range.end.value, static_cast<uint32_t>(range.size()), *number});
}

// Compiling an address costs about as much as writing twenty.
void StoredRules::save() {
  constexpr size_t kFewestAdded = 200;
  if (new_sites_.size() + new_rows_.size() < kFewestAdded + (sites_.size() + rows_.size()) / 20) return;
  const std::vector<Entry> sites = merged(sites_, std::exchange(new_sites_, {}));
  const std::vector<Entry> rows = merged(rows_, std::exchange(new_rows_, {}));
  const Counts counts{packed_.size(), sites.size()};
  file_.write(std::array{bytes_of(counts), bytes_of_items(std::span<const PackedRule>(packed_)),
                         bytes_of_items(std::span(sites)), bytes_of_items(std::span(rows))});
}

}  // namespace prof
