#include "symbolize/assembly/instruction_text.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <fmt/format.h>

#include <array>

#include "core/base/error.h"
#include "symbolize/assembly/capstone_library.h"

namespace prof {
namespace {

ZydisFormatter make_formatter() {
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
  for (const auto property : {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
                              ZYDIS_FORMATTER_PROP_IMM_PADDING})
    ZydisFormatterSetProperty(&formatter, property, ZYDIS_PADDING_DISABLED);
  return formatter;
}

InstructionText print_x86_64(Bytes code, uint64_t address) {
  static const ZydisFormatter formatter = make_formatter();
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction instruction;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  std::array<char, 256> text{};
  if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &instruction, operands.data())) ||
      ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &instruction, operands.data(),
                                                  instruction.operand_count_visible, text.data(), text.size(), address,
                                                  nullptr)))
    return {fmt::format(".byte {:#x}", code.front()), 1};
  // Some releases of Zydis leave out the star of an indirect branch.
  std::string shown = text.data();
  const bool is_branch = instruction.mnemonic == ZYDIS_MNEMONIC_CALL || instruction.mnemonic == ZYDIS_MNEMONIC_JMP;
  if (is_branch && operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE && shown.find('*') == std::string::npos)
    shown.insert(shown.find(' ', std::min(shown.find("call"), shown.find("jmp"))) + 1, "*");
  return {std::move(shown), instruction.length};
}

/// Those that protect branches, which Capstone 4 does not know.
constexpr auto kProtections = std::to_array<std::pair<uint32_t, std::string_view>>({{0xd503233f, "paciasp"},
                                                                                    {0xd50323bf, "autiasp"},
                                                                                    {0xd503237f, "pacibsp"},
                                                                                    {0xd50323ff, "autibsp"},
                                                                                    {0xd50320ff, "xpaclri"},
                                                                                    {0xd503245f, "bti c"},
                                                                                    {0xd503249f, "bti j"},
                                                                                    {0xd50324df, "bti jc"},
                                                                                    {0xd65f0bff, "retaa"},
                                                                                    {0xd65f0fff, "retab"}});

InstructionText print_aarch64(Bytes code, uint64_t address) {
  constexpr auto kArm64 = static_cast<cs_arch>(1);  // Its name has changed between releases.
  static const CapstoneLibrary capstone = load_capstone();
  static csh handle = 0;
  if (handle == 0 && (capstone.open == nullptr || capstone.open(kArm64, CS_MODE_LITTLE_ENDIAN, &handle) != CS_ERR_OK))
    throw Error("it takes Capstone to print arm64's instructions", fmt::format("install libcapstone{}", CS_API_MAJOR));
  const uint32_t word = ByteReader(code).u32();
  const auto* known = std::ranges::find(kProtections, word, [](const auto& each) { return each.first; });
  if (known != kProtections.end()) return {std::string(known->second), sizeof word};
  cs_insn* instruction = nullptr;
  if (capstone.disassemble(handle, code.data(), code.size(), address, 1, &instruction) != 1)
    return {fmt::format(".inst {:#010x}", word), sizeof word};
  std::string text =
      fmt::format("{}{}{}", instruction->mnemonic, instruction->op_str[0] != '\0' ? " " : "", instruction->op_str);
  capstone.free(instruction, 1);
  return {std::move(text), sizeof word};
}

}  // namespace

InstructionText print_instruction(uint16_t elf_machine, Bytes code, uint64_t address) {
  return elf_machine == EM_AARCH64 ? print_aarch64(code, address) : print_x86_64(code, address);
}

}  // namespace prof
