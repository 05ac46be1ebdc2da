#include "jit/runtimes/python/objects.h"

#include <utf8proc.h>

namespace prof::python {
namespace {

constexpr int32_t kType = 8;
constexpr int32_t kLength = 16;
constexpr int32_t kTypesFlags = 168;

}  // namespace

// The allocators put an address, or nothing, where the count of references was.
bool Objects::is_a(Object object, std::string_view type) {
  constexpr int32_t kTypesName = 24;
  const uint64_t references = field(object, 0);
  return (references & UINT32_MAX) != 0 && (references >> 32 & UINT16_MAX) == 0 &&
         memory_.c_string(field(field(object, kType), kTypesName), type.size()) == type;
}

bool Objects::has_type_flag(Object object, int bit) {
  return (field(field(object, kType), kTypesFlags) >> bit & 1) != 0;
}

bool Objects::is_class(Object object) {
  constexpr int kOfTypes = 31;
  constexpr uint64_t kMadeAtRunTime = 1 << 9;
  return has_type_flag(object, kOfTypes) && (field(object, kTypesFlags) & kMadeAtRunTime) != 0;
}

std::optional<std::string> Objects::text(Object string) {
  constexpr uint64_t kLongestText = 4096;
  const uint64_t length = field(string, kLength);
  const uint64_t state = field(string, 32);
  const uint64_t width = state >> 2 & 7;
  const bool is_compact = (state >> 5 & 1) != 0;
  const bool is_ascii = (state >> 6 & 1) != 0;
  if (!is_a(string, "str") || !is_compact || length > kLongestText || width == 0 || width > 4) return std::nullopt;
  const uint64_t header = minor_ < 12 ? (is_ascii ? 48 : 72) : (is_ascii ? 40 : 56);
  const std::optional<std::vector<uint8_t>> characters = memory_.bytes(string + header, length * width);
  if (!characters) return std::nullopt;
  std::string text;
  for (size_t offset = 0; offset < characters->size(); offset += width) {
    int32_t point = 0;
    std::memcpy(&point, &(*characters)[offset], width);
    std::array<uint8_t, 4> encoded{};
    text += as_text(Bytes(encoded).first(static_cast<size_t>(utf8proc_encode_char(point, encoded.data()))));
  }
  return text;
}

std::optional<std::vector<uint8_t>> Objects::content(Object bytes) {
  constexpr uint64_t kLongestContent = 16 << 20;
  const uint64_t length = field(bytes, kLength);
  return is_a(bytes, "bytes") && length <= kLongestContent ? memory_.bytes(bytes + 32, length) : std::nullopt;
}

std::vector<Object> Objects::elements(Object tuple) {
  constexpr uint64_t kMostElements = 1 << 14;
  std::vector<Object> elements(is_a(tuple, "tuple") ? std::min(field(tuple, kLength), kMostElements) : 0);
  for (size_t index = 0; index < elements.size(); ++index) elements[index] = field(tuple + 8 * index, 24);
  return elements;
}

std::optional<int32_t> Objects::small_integer(Object number) {
  return is_a(number, "int") ? memory_.get<int32_t>(number + 24) : std::nullopt;
}

void Objects::for_each_entry(uint64_t keys, uint64_t values, Take take) {
  constexpr uint64_t kMostEntries = 1 << 16;
  uint64_t entry = 0;
  uint64_t size = 24;  // A hash comes before the key and the value, unless all the keys are strings.
  if (minor_ < 11) {
    const uint64_t slots = field(keys, 8);
    entry = keys + 40 + slots * (slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4);
  } else {
    const uint64_t shape = field(keys, 8);
    entry = keys + 32 + (uint64_t{1} << (shape >> 8 & 31));
    if ((shape >> 16 & 0xff) != 0) size = 16;
  }
  const uint64_t count = std::min(field(keys, minor_ < 11 ? 32 : 24), kMostEntries);
  for (uint64_t index = 0; index < count; ++index) {
    entry += size;
    const Object value = values != 0 ? field(values + 8 * index, minor_ < 13 ? 0 : 8) : field(entry, -8);
    if (value != 0) take(field(entry, -16), value);
  }
}

void Objects::for_each_item(Object dictionary, Take take) {
  if (is_a(dictionary, "dict")) for_each_entry(field(dictionary, 32), field(dictionary, 40), take);
}

// From 3.11 an instance has only the values, and its class the keys, until something asks for a dictionary.
void Objects::for_each_attribute(Object instance, Take take) {
  constexpr int kHasManagedDictionary = 4;
  constexpr int kHasInlineValues = 2;
  const Object type = field(instance, kType);
  if (minor_ < 11 || !has_type_flag(instance, kHasManagedDictionary))
    return for_each_item(field(instance + field(type, 288), 0), take);
  const uint64_t managed = field(instance, -24);
  if (managed != 0 && managed % 2 == 0) return for_each_item(managed, take);
  const uint64_t values = minor_ == 11                                ? field(instance, -32)
                          : minor_ == 12                              ? (managed + 1) & ~uint64_t{1}
                          : has_type_flag(instance, kHasInlineValues) ? instance + field(type, 32)
                                                                      : 0;
  if (values != 0) for_each_entry(field(type, minor_ == 11 ? 872 : 880), values, take);
}

Object Objects::item(Object dictionary, std::string_view key) {
  Object found = 0;
  for_each_item(dictionary, [&](Object each, Object value) {
    if (field(each, kLength) == key.size() && text(each) == key) found = value;
  });
  return found;
}

Object Objects::attribute(Object instance, std::string_view name) {
  Object found = 0;
  for_each_attribute(instance, [&](Object each, Object value) {
    if (field(each, kLength) == name.size() && text(each) == name) found = value;
  });
  return found;
}

}  // namespace prof::python
