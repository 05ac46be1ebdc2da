// x86-64: its registers, and the decoding of its instructions.
#pragma once

#include "core/machine/architecture.h"

struct ZydisDecoder_;

namespace prof::x86_64 {

/// The DWARF numbering.
enum : Register { kRax, kRdx, kRcx, kRbx, kRsi, kRdi, kRbp, kRsp, kR8, kR9, kR10, kR11, kR12, kR13, kR14, kR15, kRip };

constexpr RegisterSet kGeneral = bit(kRip) - 1;
constexpr RegisterSet kPreserved = bit(kRbx) | bit(kRbp) | bit(kR12) | bit(kR13) | bit(kR14) | bit(kR15);

const Architecture& architecture();

const ZydisDecoder_& decoder();
std::optional<Diversion> divert(const DiversionRequest& request);
std::optional<Instruction> decode(Bytes code, uint64_t address);
std::optional<uint64_t> call_ending(Bytes code, uint64_t return_address);
bool may_refer_to(Bytes code, uint64_t address, uint64_t start, uint64_t end);
bool is_table_jump(Bytes code, uint64_t offset);

}  // namespace prof::x86_64
