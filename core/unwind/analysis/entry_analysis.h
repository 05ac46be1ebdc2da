// Rules for a function with no CFI, found by following its instructions from its first byte.
#pragma once

#include <map>

#include "core/base/address.h"
#include "core/unwind/analysis/symbolic_state.h"

namespace prof {

/// A data-flow analysis of one function: a fact is used at a pc only if it holds on every path there.
class EntryAnalysis {
 public:
  /// `is_bounded` says that all of `function` is one function, so that code which no direct jump reaches can be taken
  /// for the cases of its switch.
  EntryAnalysis(const Architecture& architecture, CodeReader code, ElfRange function, bool is_bounded);

  /// The rule just before the instruction at `pc`; or, for a return address, during the call that ends there.
  std::optional<Rule> rule_at(ElfAddress pc, bool is_return_address) const;

  /// How far the frame pointer lies above the stack pointer there, if that is always the same.
  std::optional<int32_t> frame_pointer_height(ElfAddress pc, bool is_return_address) const;
  bool reaches(ElfAddress pc) const;
  /// Whether there can be no other way on than those that it has followed.
  bool is_exhaustive() const { return computed_jumps_.empty() && budget_ > 0; }
  bool has_return() const { return has_return_; }
  bool has_return_or_jump() const { return has_return_ || !is_exhaustive(); }

 private:
  struct Node {
    Instruction instruction;
    uint32_t place = 0;
    bool is_jump_target = false;
  };
  struct Edge {
    uint64_t to = 0;
    SymbolicState state;
  };

  std::optional<SymbolicState> state_at(ElfAddress pc, bool is_return_address) const;
  void decode_from(CodeReader code, uint64_t start);
  void propagate(Edge first);
  void arrive(const Edge& edge);
  void run_block(uint64_t start);
  void rerun_split_blocks();
  void follow_switch_cases(CodeReader code);
  void check_return(const SymbolicState& after);

  const Architecture& architecture_;
  ElfRange function_;
  std::map<uint64_t, Node> nodes_;
  std::map<uint64_t, SymbolicState> blocks_;  ///< The state on entry to each block that has been reached.
  std::vector<uint64_t> pending_;
  std::vector<uint64_t> new_targets_;
  /// Edges from a call into a block that is also jumped to. They are false if the callee never returns.
  std::vector<Edge> doubtful_;
  std::map<uint64_t, SymbolicState> computed_jumps_;
  int64_t budget_;
  bool has_return_ = false;
  /// A return does not go where the entry said it would, so the start is no function's start.
  bool contradicted_ = false;
};

}  // namespace prof
