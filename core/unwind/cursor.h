// The registers of the frame that a walk has reached, and the step that applies a rule to them.
#pragma once

#include <span>

#include "core/unwind/stack_memory.h"
#include "core/unwind/walk.h"

namespace prof {

/// The bits of a return address that are its address.
uint64_t address_mask_in(const Architecture& architecture, const AddressSpace& space);

/// Nearly every rule needs only the pc, the stack pointer and the frame pointer, so only those are kept up to date.
/// When a rule needs more, the other registers are caught up from the frames already walked.
class Cursor {
 public:
  enum class Step : uint8_t { kDone, kLacksMemory, kLacksRegister };

  Cursor(const Architecture& architecture, const AddressSpace& space, const Registers& registers,
         const StackMemory& memory);

  ProcessAddress pc() const { return {pc_}; }
  uint64_t sp() const { return sp_; }
  std::optional<uint64_t> fp() const { return has_fp_ ? std::optional(fp_) : std::nullopt; }

  uint64_t address_mask() const { return address_mask_; }
  /// The word in `slot`, as a return address; 0 if it cannot be read.
  ProcessAddress code_address_at(uint64_t slot) const { return {memory_.read(slot).value_or(0) & address_mask_}; }
  /// In the last of `frames`. It is known only if that frame was interrupted.
  std::optional<ProcessAddress> link_register(std::span<const Frame> frames);

  void assume_link_register(ProcessAddress link) { all_registers().set(architecture_.return_address, link.value); }

  /// After steps that were made elsewhere, by the rules in their frames.
  void move_to(uint64_t pc, uint64_t sp, uint64_t fp) {
    pc_ = pc;
    sp_ = sp;
    fp_ = fp;
    has_fp_ = true;
  }

  /// Moves to the caller of the last of `frames`, which are all the frames so far. Its rule must describe a step.
  Step step(std::span<const Frame> frames) {
    const Rule& rule = *frames.back().rule;
    if (rule.kind == Rule::Kind::kGeneral) [[unlikely]] {
      return general_step(frames);
    }
    const bool from_fp = rule.kind == Rule::Kind::kFromFramePointer;
    if (from_fp && !has_fp_) return Step::kLacksRegister;
    const uint64_t cfa = plus(from_fp ? fp_ : sp_, rule.cfa_offset);
    const std::optional<uint64_t> return_address = memory_.read(plus(cfa, rule.return_offset));
    if (!return_address) return Step::kLacksMemory;
    if (const uint64_t slot = plus(cfa, rule.fp_offset); rule.fp_offset != 0 && !is_popped(slot, sp_)) {
      const std::optional<uint64_t> saved = memory_.read(slot);
      has_fp_ = saved.has_value();
      fp_ = saved.value_or(0);
    }
    pc_ = *return_address & address_mask_;
    sp_ = cfa;
    return Step::kDone;
  }

 private:
  /// An epilogue's CFI still names the slots that it has popped; their registers are already restored.
  bool is_popped(uint64_t slot, uint64_t sp) const { return sp - slot - 1 < architecture_.popped_reach; }

  Registers& all_registers() { return registers_ ? *registers_ : registers_.emplace(first_); }
  void load_tracked(const Registers& registers);
  void catch_up(std::span<const Frame> frames);
  Step general_step(std::span<const Frame> frames);

  const Architecture& architecture_;
  const StackMemory& memory_;
  uint64_t address_mask_;
  uint64_t pc_ = 0;
  uint64_t sp_ = 0;
  uint64_t fp_ = 0;
  bool has_fp_ = false;
  const Registers& first_;
  std::optional<Registers> registers_;  ///< Copied only when a rule needs them.
  size_t registers_frame_ = 0;          ///< The frame that registers_ is right for.
};

}  // namespace prof
