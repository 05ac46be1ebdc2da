// All that differs between CPUs. Each has one of these, in its own folder.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "core/machine/instruction.h"
#include "core/machine/rule.h"

namespace prof {

/// To make a function jump to `handler`, with `argument` as a sixth argument.
struct DiversionRequest {
  Bytes code;  ///< From the function's start, and on past its end.
  uint64_t size = 0;
  uint64_t address = 0;
  uint64_t stub_address = 0;
  uint64_t handler = 0;
  uint64_t argument = 0;
};

struct Diversion {
  std::vector<uint8_t> patch;  ///< For the function's start.
  std::vector<uint8_t> stub;
  uint64_t original = 0;  ///< An address in the stub that does what the function did.
};

struct Architecture {
  uint16_t elf_machine = 0;

  Register stack_pointer = 0;
  Register frame_pointer = 0;
  Register return_address = 0;  ///< The column that holds the caller's pc: the link register, if there is one.
  Register program_counter = 0;
  RegisterSet general_registers = 0;
  RegisterSet preserved_by_calls = 0;  ///< Not counting the stack pointer.
  int32_t pushed_by_call = 0;          ///< Bytes between the CFA and the stack pointer at a function's entry.
  /// An epilogue's CFI may still name slots that it has popped, as far as this under the stack pointer.
  uint32_t popped_reach = 0;
  bool signs_return_addresses = false;  ///< Their upper bits may hold a code that authenticates them.

  bool has_link_register() const { return return_address != program_counter; }

  /// The registers to ask perf_event for, and the DWARF number of each in the order they come.
  uint64_t sampled_register_mask = 0;
  std::span<const Register> sampled_registers;
  size_t sampled_stack_pointer() const {
    return static_cast<size_t>(std::ranges::find(sampled_registers, stack_pointer) - sampled_registers.begin());
  }

  std::optional<Instruction> (*decode)(Bytes code, uint64_t address) = nullptr;
  /// If `code`, which ends at `return_address`, ends with a call: that call's target, or 0 if it is indirect.
  std::optional<uint64_t> (*call_ending)(Bytes code, uint64_t return_address) = nullptr;
  /// False only if no instruction of `code`, which is at `address`, calls or takes an address in [start, end). Null
  /// where decoding them all is as quick.
  bool (*may_refer_to)(Bytes code, uint64_t address, uint64_t start, uint64_t end) = nullptr;
  /// Whether the computed jump at `offset` into `code` takes its target from a table, as a switch does, or may do so.
  /// Null where there is a link register, which tells a tail call apart.
  bool (*is_table_jump)(Bytes code, uint64_t offset) = nullptr;
  /// Whether the instruction at `offset` into `code` points the frame pointer at a record that has just been made.
  bool (*completes_record)(Bytes code, uint64_t offset) = nullptr;
  /// The rule for the code that a signal handler or a whole thread returns to, if `offset` into `code` is in that.
  std::optional<Rule> (*signal_return_rule)(Bytes code, uint64_t offset) = nullptr;
  /// The rule at `offset` into a PLT that its linker gave no CFI.
  std::optional<Rule> (*plt_rule)(Bytes plt, uint64_t offset) = nullptr;
  /// The address of the pointer that the stub around `offset` jumps through, in a PLT that starts at `address`.
  std::optional<uint64_t> (*plt_slot)(Bytes plt, uint64_t address, uint64_t offset) = nullptr;
  /// For a frame of `size` bytes by Go's table. `is_injected` says that a signal handler has faked the call of it.
  Rule (*go_frame_rule)(int32_t size, bool is_injected) = nullptr;
  /// Empty if the instructions that the patch replaces cannot be moved.
  std::optional<Diversion> (*divert)(const DiversionRequest& request) = nullptr;
};

/// No call instruction of any supported CPU needs more bytes than this to be recognised.
constexpr uint64_t kLongestCall = 8;

/// Null if the machine is not supported.
const Architecture* architecture_for(uint16_t elf_machine);
/// The one that prof is running on. Throws Error if it is not supported.
const Architecture& host_architecture();

/// From the words of a sample, which has the registers in perf_event's `mask`. 0 stands for the architecture's own.
Registers sampled_registers(const Architecture& architecture, Bytes words, uint64_t mask = 0);

/// Whether its CFA is that of a function's first instruction.
bool is_entry_rule(const Architecture& architecture, const Rule& rule);

/// CFA = fp + 16, or more where there is a link register; fp' = [fp]; pc' = [fp + 8]; the other registers are lost.
Rule frame_record_rule(const Architecture& architecture);
/// CFA = sp or more; fp' = fp; pc' = the link register; the other registers are lost.
Rule frameless_rule(const Architecture& architecture);

}  // namespace prof
