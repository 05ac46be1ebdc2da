#include "core/unwind/rules/go_rules.h"

namespace prof {

bool is_go_placeholder(const Architecture& architecture, const GoTable& table, ElfAddress return_address) {
  const uint64_t offset = architecture.has_link_register() ? 8 : 0;
  const std::optional<GoTable::Function> function = table.function_at(return_address);
  return function && function->range.start + offset == return_address && function->name == "runtime.systemstack_switch";
}

Rule go_rule(const Architecture& architecture, const GoTable& table, const GoTable::Function& function,
             ElfAddress address, absl::FunctionRef<std::optional<Rule>()> analysed) {
  const std::string_view name = function.name;
  // The first two leave a goroutine for good, to run the scheduler on the thread's own stack. The runtime stops at its
  // signal handler too, but the kernel's frame leads on from there.
  if (name == "runtime.mcall" || name == "runtime.morestack" || (function.is_outermost && name != "runtime.sigtramp")) {
    return {.kind = Rule::Kind::kOutermost};
  }
  // The signal handler makes it look as if the interrupted instruction had called these.
  const bool is_injected = name == "runtime.asyncPreempt" || name == "runtime.sigpanic" || name == "runtime.sigpanic0";
  // A call from C into Go leaves a frame of the same shape on both stacks. That on the goroutine's leads to its call of
  // C.
  const bool is_callback = name == "runtime.cgocallback";
  // Its instructions have never run, so the link register says nothing of it.
  const bool is_placeholder = is_go_placeholder(architecture, table, address);
  if (!is_injected && !is_callback && !is_placeholder && (function.is_assembly || function.writes_stack_pointer)) {
    if (std::optional<Rule> rule = analysed()) {
      rule->switches_stack = function.writes_stack_pointer && rule->cfa_register != architecture.stack_pointer;
      return *rule;
    }
  }
  const std::optional<int32_t> size = table.frame_size(function, address);
  if (!size || (function.writes_stack_pointer && !is_callback))
    return {.kind = Rule::Kind::kNone, .switches_stack = function.writes_stack_pointer};

  return architecture.go_frame_rule(*size, is_injected);
}

}  // namespace prof
