#include "jit/runtimes/node/objects.h"

namespace prof::node {
namespace {

constexpr uint64_t kArrayLength = 8;

/// The bits of a string's type.
enum StringBits : uint32_t {
  kFormMask = 7,
  kSequential = 0,
  kJoined = 1,
  kExternal = 2,
  kSliced = 3,
  kThin = 5,
  kOneByte = 8,
  kUncached = 16,
  kFirstNonString = 128,
};
constexpr uint64_t kStringLength = 12;
constexpr uint64_t kStringFirst = 16;   ///< The characters, or the string that has the first of them.
constexpr uint64_t kStringSecond = 24;  ///< The rest, a slice's offset, or the address of external characters.

/// Characters that are still to be read.
struct StringPart {
  Tagged string = 0;
  uint64_t start = 0;
  uint64_t count = 0;
};

bool read_characters(RemoteMemory& memory, uint64_t address, const StringPart& part, size_t width,
                     const Objects::TakeCharacters& take) {
  constexpr uint64_t kChunk = 64 << 10;
  std::vector<uint8_t> chunk;
  for (uint64_t done = 0; done < part.count * width; done += chunk.size()) {
    chunk.resize(std::min(kChunk, part.count * width - done));
    if (!memory.read(address + part.start * width + done, chunk)) return false;
    take(chunk, width);
  }
  return true;
}

std::string to_utf8(std::u16string_view units) {
  constexpr uint32_t kSurrogateMask = 0xfc00;
  constexpr uint32_t kLeading = 0xd800;
  constexpr uint32_t kTrailing = 0xdc00;
  constexpr std::array<uint32_t, 4> kFirstByte{0, 0xc0, 0xe0, 0xf0};
  std::string text;
  for (size_t index = 0; index < units.size(); ++index) {
    uint32_t point = units[index];
    if ((point & kSurrogateMask) == kLeading && index + 1 < units.size() &&
        (units[index + 1] & kSurrogateMask) == kTrailing) {
      point = 0x10000 + ((point - kLeading) << 10) + (units[++index] - kTrailing);
    }
    size_t more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    text += static_cast<char>(kFirstByte.at(more) | point >> (6 * more));
    while (more-- > 0) text += static_cast<char>(0x80 | (point >> (6 * more) & 0x3f));
  }
  return text;
}

}  // namespace

std::optional<uint32_t> Objects::type_in_map(Tagged map) const {
  constexpr uint64_t kMapType = 12;
  if (!is_object(map)) return std::nullopt;
  return memory_.get<uint16_t>(map - kObjectTag + kMapType);
}

std::optional<uint32_t> Objects::type_of(Tagged object) const { return type_in_map(field(object, 0)); }

// Only the map of maps is its own map.
bool Objects::is_map(Tagged object) const {
  const Tagged map = field(object, 0);
  return map != 0 && field(map, 0) == map;
}

bool Objects::is_string(Tagged object) const { return type_of(object).value_or(kFirstNonString) < kFirstNonString; }

uint32_t Objects::length_of(Tagged array) const {
  return static_cast<uint32_t>(std::max(0, small_integer(field(array, kArrayLength)).value_or(0)));
}

Tagged Objects::element(Tagged array, uint64_t index) const {
  constexpr Tagged kWeakBit = 2;
  return index < length_of(array) ? field(array, kArrayContent + index * kWord) & ~kWeakBit : 0;
}

std::vector<uint8_t> Objects::bytes_of(Tagged array) const {
  constexpr uint32_t kLongest = 4 << 20;
  const uint32_t length = length_of(array);
  if (!type_of(array) || length > kLongest) return {};
  return memory_.bytes(array - kObjectTag + kArrayContent, length).value_or(std::vector<uint8_t>{});
}

bool Objects::read_string(Tagged string, uint32_t longest, const TakeCharacters& take) const {
  constexpr int kMostParts = 256;
  std::vector<StringPart> parts{{string, 0, std::min(longest, field<uint32_t>(string, kStringLength))}};
  for (int steps = 0; !parts.empty(); ++steps) {
    const StringPart part = parts.back();
    parts.pop_back();
    const uint32_t type = type_of(part.string).value_or(kFirstNonString);
    if (steps == kMostParts || type >= kFirstNonString ||
        part.start + part.count > field<uint32_t>(part.string, kStringLength)) {
      return false;
    }
    if (part.count == 0) continue;
    const size_t width = (type & kOneByte) != 0 ? 1 : 2;
    const Tagged first = field(part.string, kStringFirst);
    switch (type & kFormMask) {
      case kSequential:
        if (!read_characters(memory_, part.string - kObjectTag + kStringFirst, part, width, take)) return false;
        break;
      case kExternal:
        if ((type & kUncached) != 0 || !read_characters(memory_, field(part.string, kStringSecond), part, width, take))
          return false;
        break;
      case kThin: parts.push_back({first, part.start, part.count}); break;
      case kSliced: parts.push_back({first, part.start + (field(part.string, kStringSecond) >> 32), part.count}); break;
      case kJoined: {
        const uint64_t split = field<uint32_t>(first, kStringLength);
        const uint64_t before = std::min(part.count, split - std::min(split, part.start));
        parts.push_back({field(part.string, kStringSecond), std::max(split, part.start) - split, part.count - before});
        parts.push_back({first, std::min(split, part.start), before});
        break;
      }
      default: return false;
    }
  }
  return true;
}

std::optional<std::string> Objects::text_of(Tagged value) const {
  constexpr uint32_t kLongest = 1024;
  if (!is_string(value)) return small_integer(value) || type_of(value) ? std::optional<std::string>("") : std::nullopt;
  std::u16string units;
  const bool is_whole = read_string(value, kLongest, [&](Bytes characters, size_t width) {
    for (ByteReader reader(characters); reader.remaining() > 0;)
      units += static_cast<char16_t>(width == 1 ? reader.u8() : reader.u16());
  });
  return is_whole ? std::optional(to_utf8(units)) : std::nullopt;
}

}  // namespace prof::node
