#include "jit/runtimes/java/walk/step.h"

#include <dwarf.h>

namespace prof::java {

std::optional<uint64_t> Operand::value(const Registers& registers, const StackMemory& stack) const {
  const std::optional<uint64_t> start = registers.get(base);
  if (!start) return std::nullopt;
  return is_loaded ? stack.read(plus(*start, offset)) : plus(*start, offset);
}

Step Step::by_shape(const Architecture& architecture, const FrameShape& shape) {
  const Register top = architecture.stack_pointer;
  return {shape.is_link_live ? Operand{architecture.return_address} : Operand{top, shape.size - 8, true},
          {top, shape.size},
          shape.is_frame_pointer_live ? Operand{architecture.frame_pointer} : Operand{top, shape.size - 16, true}};
}

Step Step::by_record(const Architecture& architecture, int32_t height) {
  const Register base = architecture.frame_pointer;
  return {{base, 8, true}, {base, height}, {base, 0, true}};
}

Rule Step::as_rule(const Architecture& architecture) const {
  using Kind = RegisterRule::Kind;
  Rule rule{.cfa_register = sp.base, .cfa_offset = sp.offset};
  for (Register reg = 0; reg < kRegisterCount; ++reg) {
    const Operand* source = reg == architecture.return_address  ? &pc
                            : reg == architecture.frame_pointer ? &fp
                                                                : nullptr;
    if (source == nullptr) {
      if ((architecture.preserved_by_calls & bit(reg)) != 0) rule.registers.push_back({.reg = reg});
    } else if (source->is_loaded && source->base == sp.base) {
      rule.registers.push_back({reg, Kind::kAtCfa, source->offset - sp.offset});
    } else if (*source != Operand{reg}) {
      rule.registers.push_back({reg,
                                source->is_loaded ? Kind::kAtAddress : Kind::kValue,
                                0,
                                {{DW_OP_bregx, source->base, static_cast<uint64_t>(int64_t{source->offset})}}});
    }
  }
  return rule;
}

}  // namespace prof::java
