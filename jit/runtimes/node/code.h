// V8's bytecode and machine code: whose it is, and which functions and lines an offset in it stands for.
#pragma once

#include "jit/runtimes/node/functions.h"
#include "jit/runtimes/node/positions.h"
#include "jit/runtimes/node/safepoints.h"

namespace prof::node {

/// What little has to be read to tell one piece of code from another.
struct CodeHeader {
  enum class Kind : uint8_t { kBytecode, kBaseline, kOptimized, kRegExp, kOther };

  Kind kind = Kind::kOther;
  /// Of machine code, its instructions; of bytecode, the whole object.
  ProcessRange range;
  Tagged found_at = 0;  ///< The object in which `range` lies.
  Tagged object = 0;    ///< The BytecodeArray or the Code.
  Tagged data = 0;      ///< Of baseline code, its bytecode; of optimized code, its deoptimization data.
  uint64_t serial = 0;  ///< Of optimized code, the number of its compilation; of bytecode, its fingerprint.
  bool is_maglevs = false;
  ScriptFunction function;  ///< Only of bytecode and optimized code.

  /// Objects that it merely refers to may have moved.
  bool is_same_code(const CodeHeader& other) const {
    return kind == other.kind && range == other.range && serial == other.serial && function.is_same(other.function) &&
           (kind == Kind::kBaseline ? data == other.data : kind != Kind::kRegExp || object == other.object);
  }
};

struct InlinedCall {
  SourcePosition site;
  int32_t literal = 0;  ///< Where the callee is among the code's literals; negative for the code's own function.
  std::optional<ScriptFunction> callee;  ///< Read when it is first needed.
};

struct Code : CodeHeader {
  std::vector<PositionEntry> positions;
  std::vector<InlinedCall> inlined;
  std::vector<BaselineEntry> baseline;
  std::vector<Safepoint> safepoints;  ///< Only for want of positions.

  /// For baseline code. Empty if it is not known.
  std::optional<int32_t> bytecode_offset_at(uint64_t offset) const;
};

/// Reads the heap as it is now. Whether that holds for a sample is for the caller to judge.
class CodeReader {
 public:
  /// All must outlive it.
  CodeReader(const Objects& objects, Functions& functions, ManagedFrames& names)
      : objects_(objects), functions_(functions), names_(names) {}

  /// The nearest object before `address` that has instructions; 0 if there is none within reach.
  Tagged instructions_before(ProcessAddress address) const;
  std::optional<CodeHeader> machine_code_in(Tagged instructions);
  /// Empty unless `shared` is the function that runs `bytecode`.
  std::optional<CodeHeader> bytecode_of(Tagged shared, Tagged bytecode);
  /// A hash of its map, its length and the addresses of its tables.
  uint64_t fingerprint_of(Tagged bytecode) const;
  Code with_tables(const CodeHeader& header) const;

  void read_callees(Code& code);
  /// Unless it `may_read`, it leaves out the inlined functions that have not been read yet.
  uint32_t frame_at(Code& code, std::optional<int32_t> offset, bool may_read);
  /// The source of the regular expression that `code` was made from, if `holder` is that expression or its data.
  std::optional<std::string> pattern_of(const Code& code, Tagged holder) const;

 private:
  std::optional<CodeHeader> optimized(CodeHeader header);
  std::vector<PositionEntry> positions_of(Tagged object, uint32_t field) const;
  /// 0 if it cannot be read.
  uint32_t frame_at_safepoint(const Code& code, const Safepoint& safepoint);
  /// Null if it cannot be read.
  const ScriptFunction* callee_of(const Code& code, InlinedCall& call, bool may_read);

  const Objects& objects_;
  Functions& functions_;
  ManagedFrames& names_;
  std::vector<ManagedFrames::Place> places_;
};

}  // namespace prof::node
