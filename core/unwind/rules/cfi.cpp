#include "core/unwind/rules/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include <cstdlib>

namespace prof {
namespace {

using Operations = std::span<const Dwarf_Op>;

std::optional<int32_t> narrow(uint64_t wrapped) {
  const auto offset = static_cast<int64_t>(wrapped);
  return std::in_range<int32_t>(offset) ? std::optional(static_cast<int32_t>(offset)) : std::nullopt;
}

Expression copy_expression(Operations operations) {
  Expression expression;
  for (const Dwarf_Op& operation : operations) {
    Operation copy{operation.atom, operation.number, operation.number2};
    if (operation.atom == DW_OP_skip || operation.atom == DW_OP_bra) {
      constexpr uint64_t kBranchSize = 3;
      const auto target =
          std::ranges::find(operations, operation.offset + kBranchSize + operation.number, &Dwarf_Op::offset);
      copy.first = static_cast<uint64_t>(target - operations.begin());
    }
    expression.push_back(copy);
  }
  return expression;
}

/// N, if the operations compute CFA + N.
std::optional<int32_t> offset_from_cfa(Operations operations) {
  if (operations.empty() || operations[0].atom != DW_OP_call_frame_cfa) return std::nullopt;
  if (operations.size() == 1) return 0;
  return operations.size() == 2 && operations[1].atom == DW_OP_plus_uconst ? narrow(operations[1].number)
                                                                           : std::nullopt;
}

RegisterRule register_rule(Register reg, Operations operations) {
  using Kind = RegisterRule::Kind;
  const uint8_t last = operations.back().atom;
  if (last == DW_OP_stack_value)
    return {reg, Kind::kValue, 0, copy_expression(operations.first(operations.size() - 1))};
  if (last == DW_OP_regx || (last >= DW_OP_reg0 && last <= DW_OP_reg31)) {
    return {reg, Kind::kValue, 0, copy_expression(operations)};
  }
  if (const std::optional<int32_t> offset = offset_from_cfa(operations)) return {reg, Kind::kAtCfa, *offset};
  return {reg, Kind::kAtAddress, 0, copy_expression(operations)};
}

bool compile_cfa(Dwarf_Frame* frame, Rule& rule) {
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0) return false;
  const std::optional<int32_t> offset = narrow(operations[0].number2);
  if (count == 1 && operations[0].atom == DW_OP_bregx && operations[0].number < kRegisterCount && offset) {
    rule.cfa_register = static_cast<Register>(operations[0].number);
    rule.cfa_offset = *offset;
  } else {
    rule.cfa_expression = copy_expression({operations, count});
  }
  return true;
}

bool compile_registers(const Architecture& architecture, Dwarf_Frame* frame, int return_column, Rule& rule) {
  for (Register reg = 0; reg < kRegisterCount; ++reg) {
    const bool is_return_address = reg == architecture.return_address;
    if (!is_return_address && (architecture.general_registers & bit(reg)) == 0) continue;
    std::array<Dwarf_Op, 3> storage{};
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    if (dwarf_frame_register(frame, is_return_address ? return_column : reg, storage.data(), &operations, &count) !=
        0) {
      return false;
    }
    if (count == 0 && is_return_address && return_column != reg) {
      // Hand-written code may keep its return address in another register throughout.
      rule.registers.push_back(
          {reg, RegisterRule::Kind::kValue, 0, {{DW_OP_bregx, static_cast<uint64_t>(return_column)}}});
      continue;
    }
    if (count == 0) {
      // libdw's default for some preserved registers is wrongly "undefined", so that counts only for this one.
      if (is_return_address && operations != nullptr) rule = {.kind = Rule::Kind::kOutermost};
      if (rule.kind == Rule::Kind::kOutermost) return true;
      continue;
    }
    const bool is_cfa =
        count == 2 && operations[0].atom == DW_OP_call_frame_cfa && operations[1].atom == DW_OP_stack_value;
    if (reg != architecture.stack_pointer || !is_cfa) rule.registers.push_back(register_rule(reg, {operations, count}));
  }
  return true;
}

std::optional<CfiRow> compile(const Architecture& architecture, Dwarf_CFI* cfi, ElfAddress address) {
  Dwarf_Frame* raw = nullptr;
  if (cfi == nullptr || dwarf_cfi_addrframe(cfi, address.value, &raw) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> frame(raw, std::free);
  CfiRow row;
  const int return_column = dwarf_frame_info(raw, &row.range.start.value, &row.range.end.value, &row.rule.interrupts);
  row.rule.registers.reserve(8);
  row.rule.switches_stack = row.rule.interrupts;
  if (return_column < 0 || !compile_cfa(raw, row.rule) ||
      !compile_registers(architecture, raw, return_column, row.rule)) {
    return std::nullopt;
  }
  return row;
}

bool has_search_table(const ElfFile& file) {
  const std::optional<ElfAddress> header = file.eh_frame_header();
  const Bytes encodings = header ? slice(file.bytes_at(*header), 2, 2) : Bytes{};
  return encodings.size() == 2 && encodings[0] != DW_EH_PE_omit && encodings[1] != DW_EH_PE_omit;
}

// libdw overlooks an index whose section comes after .eh_frame, as gold, mold and BOLT place it, and then reads every
// FDE. Through the program headers it finds the index wherever it is.
ElfHandle handle_for_frames(const ElfFile& file) {
  ElfHandle elf = file.new_handle();
  const ElfFile::Section* frames = file.section(".eh_frame");
  if (!elf || frames == nullptr || !has_search_table(file) || file.section(".eh_frame_hdr") < frames) return elf;
  Elf_Scn* section = elf_getscn(elf.get(), static_cast<size_t>(frames - file.sections().data()));
  if (GElf_Shdr header; gelf_getshdr(section, &header) != nullptr) {
    header.sh_name = 0;
    gelf_update_shdr(section, &header);
  }
  return elf;
}

}  // namespace

FileCfi::FileCfi(const ElfFile& file) : file_(file), eh_frame_(handle_for_frames(file), has_search_table(file)) {}

EhFrame::EhFrame(ElfHandle elf, bool is_indexed)
    : elf_(std::move(elf)), is_indexed_(is_indexed), cfi_(elf_ ? dwarf_getcfi_elf(elf_.get()) : nullptr) {}

EhFrame::~EhFrame() { dwarf_cfi_end(cfi_); }

std::optional<CfiRow> EhFrame::row_at(const Architecture& architecture, ElfAddress address) {
  // libdw keeps every FDE that it has read in a tree, which it searches before the file's own index. Each address is
  // asked about only once, so the tree is pure cost, and a fresh start keeps it small.
  constexpr int kLookupsPerTree = 64;
  if (is_indexed_ && cfi_ != nullptr && ++lookups_ % kLookupsPerTree == 0) {
    dwarf_cfi_end(cfi_);
    cfi_ = dwarf_getcfi_elf(elf_.get());
  }
  return compile(architecture, cfi_, address);
}

std::optional<CfiRow> FileCfi::row_at(const Architecture& architecture, ElfAddress address) {
  if (std::optional<CfiRow> row = eh_frame_.row_at(architecture, address)) return row;
  constexpr auto kFrames = DwarfFile::Purpose::kFrames;
  if (!debug_frame_) debug_frame_ = DwarfFile::offers(file_, kFrames) ? DwarfFile::open(file_, kFrames) : nullptr;
  const DwarfFile* dwarf = debug_frame_->get();
  return dwarf == nullptr ? std::nullopt : compile(architecture, dwarf_getcfi(dwarf->get()), address);
}

}  // namespace prof
