// The layout of the running kernel's structures, from its BTF.
#pragma once

#include <linux/btf.h>

#include <optional>
#include <vector>

#include "core/base/byte_reader.h"

namespace prof {

/// It reads the bytes in place, where libbpf would copy and index all 6 MB of them.
class KernelTypes {
 public:
  struct Member {
    uint32_t offset = 0;
    uint32_t type = 0;  ///< Without its qualifiers and other names.
  };

  /// `file` must outlive it.
  explicit KernelTypes(Bytes file);

  /// 0 if there is none.
  uint32_t structure(std::string_view name);
  /// It may lie within structures that have no name.
  std::optional<Member> member_of(uint32_t type, std::string_view name, int depth = 0);

 private:
  /// Of no kind if there is no such type.
  btf_type type_of(uint32_t id);
  uint32_t plain(uint32_t id);

  Bytes types_;
  Bytes names_;
  std::vector<uint64_t> offsets_{0, 0};  ///< Of the types, by id. The first is void, which has no record.
};

}  // namespace prof
