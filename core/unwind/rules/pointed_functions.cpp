#include "core/unwind/rules/pointed_functions.h"

#include "core/base/text.h"

namespace prof {

bool PointedFunctions::has_prologue(ElfAddress start) const {
  const Register top = architecture_.stack_pointer;
  const auto saves = [&](const Effect& effect) {
    return effect.kind == Effect::Kind::kStore && effect.base == top &&
           (architecture_.preserved_by_calls & bit(effect.reg)) != 0;
  };
  std::optional<Instruction> first = architecture_.decode(file_.bytes_at(start), start.value);
  // A landing pad for indirect calls may come before it.
  if (first && first->flow == Instruction::Flow::kPadding)
    first = architecture_.decode(file_.bytes_at(start + first->length), start.value + first->length);
  return first && first->added_to(top) < 0 && std::ranges::any_of(first->each_effect(), saves);
}

void PointedFunctions::note(uint64_t number) {
  if (wanted_.contains({number})) numbers_.insert(number);
}

void PointedFunctions::take(const Instruction& instruction, ElfAddress address, Bytes bytes) {
  using Flow = Instruction::Flow;
  if (address != reached_ && wanted_.contains(address) && has_prologue(address)) prologues_.push_back(address);
  if (instruction.flow == Flow::kNext || instruction.flow == Flow::kBranch) reached_ = address + instruction.length;
  // On x86-64, a program with a fixed address has that of a function as the last bytes of an instruction.
  if (instruction.flow == Flow::kNext && instruction.reference == 0 && bytes.size() > sizeof(uint32_t))
    note(ByteReader(bytes.last(sizeof(uint32_t))).u32());
}

std::vector<ElfAddress> PointedFunctions::starts() {
  constexpr uint64_t kLargestSection = 16 << 20;
  // The relocations have the pointers that the loader fills in.
  for (const ElfFile::Section& section : file_.sections()) {
    if (prologues_.empty() || !starts_with_any(section.name, {".data", ".rodata", ".rela.dyn"})) continue;
    for (ByteReader words(slice(section.bytes, 0, kLargestSection)); words.remaining() > 0;) note(words.u64());
  }
  std::erase_if(prologues_, [&](ElfAddress start) { return !numbers_.contains(start.value); });
  return prologues_;
}

}  // namespace prof
