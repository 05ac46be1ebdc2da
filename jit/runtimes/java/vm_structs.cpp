#include "jit/runtimes/java/vm_structs.h"

#include <fmt/format.h>

namespace prof::java {
namespace {

/// One of the arrays, whose own layout is given by variables.
class Table {
 public:
  Table(RemoteMemory& memory, const std::function<uint64_t(std::string_view)>& variable, std::string_view kind)
      : memory_(memory), variable_(variable), kind_(kind) {}

  uint64_t column(std::string_view name) const { return value_of(fmt::format("Entry{}Offset", name)); }
  std::string text(uint64_t cell) const {
    constexpr size_t kLongestName = 256;
    return memory_.c_string(memory_.word(cell), kLongestName).value_or("");
  }

  /// Gives each row's address, and the name of the type that it is about.
  void for_each_row(absl::FunctionRef<void(uint64_t, const std::string&)> take) const {
    constexpr uint64_t kMostRows = 8192;
    const uint64_t first = value_of("s");
    const uint64_t stride = value_of("EntryArrayStride");
    const uint64_t type_name = column("TypeName");
    for (uint64_t index = 0; index < kMostRows && stride != 0; ++index) {
      const std::string type = text(first + index * stride + type_name);
      if (type.empty()) return;
      take(first + index * stride, type);
    }
  }

 private:
  uint64_t value_of(std::string_view name) const {
    return memory_.word(variable_(fmt::format("gHotSpotVM{}{}", kind_, name)));
  }

  RemoteMemory& memory_;
  const std::function<uint64_t(std::string_view)>& variable_;
  std::string_view kind_;
};

}  // namespace

uint64_t Field::read(RemoteMemory& memory, uint64_t object) const {
  uint64_t value = 0;
  return size != 0 && memory.read(object + offset, {reinterpret_cast<uint8_t*>(&value), size}) ? value : 0;
}

uint64_t Field::read(Bytes object) const {
  uint64_t value = 0;
  std::ranges::copy(ByteReader(object, offset).take(size), reinterpret_cast<uint8_t*>(&value));
  return value;
}

VmStructs VmStructs::read(RemoteMemory& memory, const std::function<uint64_t(std::string_view)>& variable) {
  VmStructs all;
  const Table types(memory, variable, "Type");
  const uint64_t size = types.column("Size");
  types.for_each_row([&](uint64_t row, const std::string& type) { all.sizes[type] = memory.word(row + size); });

  const Table structs(memory, variable, "Struct");
  const uint64_t name = structs.column("FieldName");
  const uint64_t type_name = structs.column("TypeString");
  const uint64_t is_static = structs.column("IsStatic");
  const uint64_t offset = structs.column("Offset");
  const uint64_t address = structs.column("Address");
  structs.for_each_row([&](uint64_t row, const std::string& owner) {
    const uint64_t width = all.size_of(structs.text(row + type_name));  // Most pointer types are not listed.
    all.fields[owner + "::" + structs.text(row + name)] = {
        memory.word(row + (memory.get<int32_t>(row + is_static) == 0 ? offset : address)),
        static_cast<uint8_t>(width == 0 || width > sizeof(uint64_t) ? sizeof(uint64_t) : width)};
  });
  return all;
}

Field VmStructs::field(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (const auto found = fields.find(std::string(name)); found != fields.end()) return found->second;
  }
  return {};
}

uint64_t VmStructs::size_of(std::string_view type) const {
  const auto found = sizes.find(std::string(type));
  return found == sizes.end() ? 0 : found->second;
}

}  // namespace prof::java
