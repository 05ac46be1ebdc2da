// The few kinds of CPython's objects that lead to names. Any of them may be changing, or have been freed.
#pragma once

#include <absl/functional/function_ref.h>

#include "jit/reading/remote_memory.h"

namespace prof::python {

using Object = uint64_t;

/// Each function gives nothing for an object of another kind than it expects.
class Objects {
 public:
  Objects(int minor, RemoteMemory& memory) : minor_(minor), memory_(memory) {}

  uint64_t field(Object object, int32_t offset) { return memory_.word(object + static_cast<uint64_t>(offset)); }
  /// Whether something still refers to it, and its type has that name.
  bool is_a(Object object, std::string_view type);
  bool is_class(Object object);

  /// As UTF-8.
  std::optional<std::string> text(Object string);
  std::optional<std::vector<uint8_t>> content(Object bytes);
  std::vector<Object> elements(Object tuple);
  /// Of one that is under 2^30.
  std::optional<int32_t> small_integer(Object number);
  void for_each_item(Object dictionary, absl::FunctionRef<void(Object key, Object value)> take);
  /// 0 if it has none.
  Object item(Object dictionary, std::string_view key);
  /// The instance's own; 0 if it has none.
  Object attribute(Object instance, std::string_view name);

 private:
  using Take = absl::FunctionRef<void(Object key, Object value)>;

  bool has_type_flag(Object object, int bit);
  /// `values` is 0 if they lie with the keys.
  void for_each_entry(uint64_t keys, uint64_t values, Take take);
  void for_each_attribute(Object instance, Take take);

  int minor_;
  RemoteMemory& memory_;
};

}  // namespace prof::python
