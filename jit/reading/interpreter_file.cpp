#include "jit/reading/interpreter_file.h"

#include <cstring>

#include "core/binary/fde_index.h"

namespace prof {
namespace {

// It has no symbol in a stripped file. Any other function gets a tail call or two, and this one many jumps, to many
// places. Compilers make one only for x86-64, whose long jumps these are.
ElfRange cold_part_of(const ElfFile& file, ElfRange hot) {
  constexpr size_t kFewestTargets = 4;
  const Bytes code = slice(file.bytes_at(hot.start), 0, hot.end - hot.start);
  const FdeIndex functions(file);
  std::map<ElfAddress, std::set<ElfAddress>> targets;
  for (size_t offset = 1; offset + 5 <= code.size(); ++offset) {
    if (code[offset] != 0xe9 && (code[offset - 1] != 0x0f || code[offset] >> 4 != 8)) continue;
    const auto distance = ByteReader(code, offset + 1).read<int32_t>();
    const ElfAddress target = hot.start + (offset + 5 + static_cast<uint64_t>(int64_t{distance}));
    if (const auto other = hot.contains(target) ? std::nullopt : functions.find(target))
      targets[other->start].insert(target);
  }
  const auto best = std::ranges::max_element(targets, {}, [](const auto& each) { return each.second.size(); });
  if (best == targets.end() || best->second.size() < kFewestTargets) return {};
  return functions.find(best->first).value_or(ElfRange{});
}

}  // namespace

std::map<std::string_view, ElfRange> find_symbols(const ElfFile& file, std::initializer_list<std::string_view> names) {
  std::map<std::string_view, ElfRange> found;
  const auto take = [&](const Symbol& symbol, bool is_defined = true) {
    if (is_defined && std::ranges::find(names, symbol.name) != names.end()) found[symbol.name] = symbol.range;
  };
  for_each_function(file, take);
  for_each_variable(file, take);
  return found;
}

bool exports(const ElfFile& program, std::string_view name) {
  return contains(program.section_bytes(".dynstr"), std::string(name) + '\0');
}

WholeFunction::WholeFunction(const Mapping& mapping, ElfRange hot)
    : hot_{mapping.to_process(hot.start), mapping.to_process(hot.end)} {
  const ElfRange cold = mapping.elf() == nullptr ? ElfRange{} : cold_part_of(*mapping.elf(), hot);
  cold_ = {mapping.to_process(cold.start), mapping.to_process(cold.end)};
}

WholeFunction WholeFunction::around(const Mapping& mapping, ProcessAddress address) {
  if (mapping.elf() == nullptr) return {};
  const std::optional<ElfRange> hot = FdeIndex(*mapping.elf()).find(mapping.to_elf(address));
  return hot ? WholeFunction(mapping, *hot) : WholeFunction();
}

}  // namespace prof
