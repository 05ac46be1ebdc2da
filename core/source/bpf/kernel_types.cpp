#include "core/source/bpf/kernel_types.h"

#include <array>

namespace prof {
namespace {

constexpr int kDeepestNesting = 32;

uint32_t kind_of(const btf_type& type) { return BTF_INFO_KIND(type.info); }
uint32_t count_in(const btf_type& type) { return BTF_INFO_VLEN(type.info); }

/// What follows the common part of a record. Empty for a kind that is not known.
std::optional<uint64_t> size_after(const btf_type& type) {
  struct Rest {
    uint8_t once = 0;
    uint8_t for_each = 0;
  };
  // By kind, from INT to ENUM64. Older headers lack the names of the last few.
  constexpr std::array<Rest, 19> kRests = {
      {{4}, {}, {12}, {0, 12}, {0, 12}, {0, 8}, {}, {}, {}, {}, {}, {}, {0, 8}, {4}, {0, 12}, {}, {4}, {}, {0, 12}}};
  const uint32_t index = kind_of(type) - 1;
  if (index >= kRests.size()) return std::nullopt;
  return kRests[index].once + uint64_t{kRests[index].for_each} * count_in(type);
}

}  // namespace

KernelTypes::KernelTypes(Bytes file) {
  const auto header = ByteReader(file).read<btf_header>();
  if (header.magic != BTF_MAGIC) return;
  types_ = slice(file, uint64_t{header.hdr_len} + header.type_off, header.type_len);
  names_ = slice(file, uint64_t{header.hdr_len} + header.str_off, header.str_len);
}

btf_type KernelTypes::type_of(uint32_t id) {
  while (offsets_.size() <= id) {
    const std::optional<uint64_t> rest = size_after(ByteReader(types_, offsets_.back()).read<btf_type>());
    if (!rest) return {};
    offsets_.push_back(offsets_.back() + sizeof(btf_type) + *rest);
  }
  return id == 0 ? btf_type{} : ByteReader(types_, offsets_[id]).read<btf_type>();
}

uint32_t KernelTypes::plain(uint32_t id) {
  for (int step = 0; step < kDeepestNesting; ++step) {
    const btf_type type = type_of(id);
    if (kind_of(type) < BTF_KIND_TYPEDEF || kind_of(type) > BTF_KIND_RESTRICT) break;
    id = type.type;
  }
  return id;
}

uint32_t KernelTypes::structure(std::string_view name) {
  for (uint32_t id = 1; kind_of(type_of(id)) != BTF_KIND_UNKN; ++id) {
    if (const btf_type type = type_of(id); kind_of(type) == BTF_KIND_STRUCT && text_at(names_, type.name_off) == name)
      return id;
  }
  return 0;
}

std::optional<KernelTypes::Member> KernelTypes::member_of(uint32_t type, std::string_view name, int depth) {
  const btf_type whole = type_of(type);
  if ((kind_of(whole) != BTF_KIND_STRUCT && kind_of(whole) != BTF_KIND_UNION) || depth > kDeepestNesting)
    return std::nullopt;
  ByteReader members(types_, offsets_[type] + sizeof whole);
  for (uint32_t index = 0; index < count_in(whole) && members.ok(); ++index) {
    const auto each = members.read<btf_member>();
    const uint32_t offset = (BTF_INFO_KFLAG(whole.info) != 0 ? BTF_MEMBER_BIT_OFFSET(each.offset) : each.offset) / 8;
    if (text_at(names_, each.name_off) == name) return Member{offset, plain(each.type)};
    if (const auto inner = each.name_off == 0 ? member_of(plain(each.type), name, depth + 1) : std::nullopt)
      return Member{offset + inner->offset, inner->type};
  }
  return std::nullopt;
}

}  // namespace prof
