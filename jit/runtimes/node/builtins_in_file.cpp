#include "jit/runtimes/node/builtins_in_file.h"

#include <cstring>

namespace prof::node {
namespace {

constexpr std::string_view kFirstBuiltin{"DeoptimizationEntry_Eager\0", 26};

// The list holds pointers, which only the loader has filled in.
std::vector<std::string_view> names_listed_at(const Mapping& mapping, ElfAddress list, RemoteMemory& memory,
                                              size_t count) {
  constexpr size_t kEntrySize = 24;
  constexpr size_t kLongestName = 256;
  const auto entries = memory.bytes(mapping.to_process(list).value, count * kEntrySize);
  std::vector<std::string_view> names;
  for (size_t index = 0; entries && index < count; ++index) {
    const ElfAddress address = mapping.to_elf({ByteReader(*entries, index * kEntrySize).u64()});
    const std::string_view name = text_at(slice(mapping.elf()->bytes_at(address), 0, kLongestName), 0);
    if (name.empty() || name.size() == kLongestName) return {};
    names.push_back(name);
  }
  return !names.empty() && names.back().ends_with("Handler") ? names : std::vector<std::string_view>{};
}

std::vector<std::string_view> builtin_names(const Mapping& mapping, std::optional<ElfAddress> list,
                                            RemoteMemory& memory, size_t count) {
  constexpr uint64_t kLargestRelocated = 16 << 20;
  if (list) return names_listed_at(mapping, *list, memory, count);
  const ElfFile::Section* constants = mapping.elf()->section(".rodata");
  const ElfFile::Section* relocated = mapping.elf()->section(".data.rel.ro");
  if (constants == nullptr) return {};
  const uint64_t first_name =
      mapping.to_process(constants->range.start + find_bytes(constants->bytes, as_bytes(kFirstBuiltin))).value;
  const Bytes pointer{reinterpret_cast<const uint8_t*>(&first_name), sizeof first_name};

  const auto search = [&](Bytes bytes, ElfAddress start) {
    std::vector<std::string_view> names;
    for (size_t offset = find_bytes(bytes, pointer); names.empty() && offset < bytes.size();
         offset = find_bytes(bytes, pointer, offset + 1)) {
      names = names_listed_at(mapping, start + offset, memory, count);
    }
    return names;
  };
  // A program with a fixed address has nothing to relocate.
  if (mapping.bias == 0) {
    if (auto names = search(constants->bytes, constants->range.start); !names.empty()) return names;
  }
  if (relocated == nullptr) return {};
  const auto loaded = memory.bytes(mapping.to_process(relocated->range.start).value,
                                   std::min(relocated->range.size(), kLargestRelocated));
  return loaded ? search(*loaded, relocated->range.start) : std::vector<std::string_view>{};
}

ProcessAddress original_of(const Mapping& mapping, RemoteMemory& memory, ProcessAddress copy) {
  constexpr size_t kTellingSize = 4096;
  if (mapping.elf()->segment_at(mapping.to_elf(copy)) != nullptr) return copy;
  const auto start = memory.bytes(copy.value, kTellingSize);
  for (const ElfFile::Segment& segment : mapping.elf()->segments()) {
    if (!start || !segment.executable) continue;
    const Bytes code = mapping.elf()->bytes_at(segment.range.start);
    if (const size_t offset = find_bytes(code, *start); offset < code.size())
      return mapping.to_process(segment.range.start + offset);
  }
  return copy;
}

}  // namespace

Builtins::Source builtins_in_file(const Mapping& mapping, std::optional<ElfAddress> list, RemoteMemory& memory) {
  return {.names = std::bind_front(builtin_names, mapping, list, std::ref(memory)),
          .original_of = std::bind_front(original_of, mapping, std::ref(memory)),
          .has_symbols = list.has_value()};
}

}  // namespace prof::node
