#include "jit/runtimes/ruby/objects.h"

#include <bit>

namespace prof::ruby {
namespace {

enum Type : uint8_t { kClass = 2, kModuleType = 3, kString = 5, kArray = 7, kMemo = 0x1a };
enum MemoKind : uint8_t { kMethodEntry = 6, kSequenceMemo = 7 };

/// For a string, that its bytes are elsewhere; for an array, that its elements are not.
constexpr uint64_t kStorageFlag = 1 << 13;

}  // namespace

uint8_t Objects::type_of(Value value) { return value % 8 == 0 ? memory_.word(value) & 0x1f : 0; }

bool Objects::is_memo(Value value, uint8_t kind) {
  return type_of(value) == kMemo && (memory_.word(value) >> 12 & 0xf) == kind;
}

bool Objects::is_sequence(Value value) { return is_memo(value, kSequenceMemo); }

std::optional<std::string> Objects::text(Value string) {
  constexpr uint64_t kLongestText = 4096;
  const uint64_t flags = memory_.word(string);
  const bool is_embedded = (flags & kStorageFlag) == 0;
  const bool has_length_in_flags = is_embedded && layout_.version < 302;
  const uint64_t length = has_length_in_flags ? flags >> 14 & 0x1f : memory_.word(string + 16);
  const uint64_t start = has_length_in_flags ? string + 16 : is_embedded ? string + 24 : memory_.word(string + 24);
  const auto bytes = type_of(string) == kString && length <= kLongestText ? memory_.bytes(start, length) : std::nullopt;
  return bytes ? std::optional(std::string(as_text(*bytes))) : std::nullopt;
}

std::optional<std::string> Objects::path(Value paths) {
  if (type_of(paths) != kArray) return text(paths);
  const uint64_t elements = (memory_.word(paths) & kStorageFlag) != 0 ? paths + 16 : memory_.word(paths + 32);
  const std::optional<std::string> real = text(memory_.word(elements + 8));
  return real ? real : text(memory_.word(elements));
}

// The entries are in order, and a set of bits has the places at which they start. For the first 54 places it holds
// counts of 7 bits instead, and after those come blocks of 512.
Lines Objects::lines(uint64_t body) {
  constexpr uint32_t kCounted = 54;
  constexpr uint32_t kLongestSequence = 1 << 22;
  constexpr uint64_t kEntrySize = 12;
  const uint64_t info = body + (layout_.version < 302 ? 120 : 112);
  const uint64_t entries = memory_.word(info);
  const auto count = static_cast<uint32_t>(memory_.word(info + 16));
  const uint64_t table = memory_.word(info + 24);
  const uint32_t size = std::min(memory_.get<uint32_t>(body + 4).value_or(0), kLongestSequence);
  Lines lines;
  for (uint32_t place = 0, rank = 0; place < size && rank < count; ++place) {
    const uint32_t bit = place - kCounted;
    const bool starts = count == 1 ? true
                        : place < kCounted
                            ? (memory_.word(table + place / 9 * 8) >> place % 9 * 7 & 0x7f) > rank
                            : (memory_.word(table + 64 + bit / 512 * 80 + bit % 512 / 64 * 8) >> bit % 64 & 1) != 0;
    if (!starts) continue;
    const auto line =
        static_cast<uint32_t>(std::max(memory_.get<int32_t>(entries + rank++ * kEntrySize).value_or(0), 0));
    if (lines.empty() || lines.back().second != line) lines.emplace_back(place, line);
  }
  lines.emplace_back(size, 0);
  return lines;
}

std::optional<std::string> Objects::name_in_variables(Value type) {
  constexpr uint64_t kMostVariables = 256;
  const uint64_t table = memory_.word(memory_.word(type + 24) + 8);
  const uint64_t entries = memory_.word(table + 48);
  for (uint64_t index = 0; index < std::min(memory_.word(table + 40), kMostVariables); ++index) {
    const uint64_t key = memory_.word(entries + 24 * index + 8);
    if (name_place_ && key != name_place_) continue;
    std::optional<std::string> name = text(memory_.word(entries + 24 * index + 16));
    if (!name_place_ && name == "Object") name_place_ = key;
    if (name_place_) return name;
  }
  return std::nullopt;
}

std::optional<std::string> Objects::name_of_class(Value type) {
  constexpr uint64_t kLargestClass = 256;
  if (type_of(type) != kClass && type_of(type) != kModuleType) return std::nullopt;
  const Value object = memory_.word(layout_.object_class.value);
  if (layout_.version == 301) {
    if (!name_place_) name_in_variables(object);
    return name_place_ ? name_in_variables(type) : std::nullopt;
  }
  for (uint64_t offset = 0; !name_place_ && offset < kLargestClass; offset += 8) {
    if (text(memory_.word(object + offset)) == "Object") name_place_ = offset;
  }
  return name_place_ ? text(memory_.word(type + *name_place_)) : std::nullopt;
}

bool Objects::is_method_of(Value method, Value sequence) {
  return is_memo(method, kMethodEntry) && memory_.word(memory_.word(method + 16) + 8) == sequence;
}

// A class's own method belongs to that class's singleton, which has no name. It may have been called on a subclass.
std::string Objects::qualifier(Value method, Value self) {
  constexpr int kMostAncestors = 64;
  const Value owner = memory_.word(method + 32);
  if (const std::optional<std::string> name = name_of_class(owner)) return name->starts_with('#') ? "" : *name + '#';
  for (int step = 0; step < kMostAncestors && type_of(self) != 0; ++step, self = memory_.word(self + 16)) {
    if (memory_.word(self + 8) != owner) continue;
    const std::optional<std::string> name = name_of_class(self);
    return !name || name->starts_with('#') ? "" : *name + '.';
  }
  return {};
}

}  // namespace prof::ruby
