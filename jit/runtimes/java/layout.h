// Where one JVM keeps what the walking and naming of its frames need.
#pragma once

#include "core/machine/architecture.h"
#include "jit/runtimes/java/vm_structs.h"

namespace prof::java {

/// The tables give offsets but not encodings, so a version outside these is not read.
constexpr int kOldestVersion = 8;
constexpr int kNewestVersion = 25;

/// The Java version; 0 if the JVM has not set it yet.
int version_of(const VmStructs& structs, RemoteMemory& memory);

/// The slots of an interpreted frame, in bytes from its frame pointer, and the registers that the interpreter uses.
struct InterpreterFrame {
  static constexpr int32_t kSenderSp = -8;
  static constexpr int32_t kMethod = -24;
  int32_t bytecode_pointer = 0;

  Register bytecode_register = 0;
  // These hold at a method's entry, and in adapters.
  Register method_register = 0;
  Register sender_register = 0;
  Register popped_return = 0;  ///< Where the return address waits while the stack is rearranged.
  // These hold once a method has left its frame.
  Register sender_at_exit = 0;
  Register return_at_exit = 0;
};

/// Takes fields from the tables, and notes the first that is missing.
class FieldPicker {
 public:
  explicit FieldPicker(const VmStructs& structs) : structs_(structs) {}

  Field optional(std::initializer_list<std::string_view> names) const { return structs_.field(names); }
  Field operator()(std::initializer_list<std::string_view> names);
  uint64_t size_of(std::string_view type);
  const std::string& missing() const { return missing_; }

 private:
  const VmStructs& structs_;
  std::string missing_;
};

struct Layout {
  /// It is of no use if `pick` has missed anything.
  Layout(FieldPicker& pick, int java_version, const Architecture& architecture);

  int version = 0;
  uint16_t elf_machine = 0;
  InterpreterFrame frame;
  Field call_stub_return;
  Field performance_data;  ///< May be absent.

  struct {
    Field queue, buffer, queue_end, size, description;
    uint64_t header_size = 0;
  } interpreter;

  struct {
    Field list, only, list_length, list_data;  ///< Java 8 has only one.
    Field memory, segment_map, log2_segment_size, low, high, is_used;
    uint64_t block_header_size = 0;
  } heap;

  /// Several parts are given by an address in some versions, and by an offset in others. Their sizes tell which.
  struct {
    Field name, size, frame_size, frame_complete, code;
  } blob;

  struct {
    Field method, compile_id, verified_entry, deopt_handler, deopt_handle_handler, original_pc;
    Field immutable_data, pcs, pcs_end, scopes;
    Field metadata_base, metadata;  ///< To be added, each as an address or an offset.
    Field pc_offset, pc_scope;
    uint64_t size = 0;
    uint64_t pc_size = 0;
  } compiled;

  struct {
    Field constant_part, access_flags, pool, flags, code_size, name, signature;
    uint64_t constant_part_size = 0;
  } method;

  struct {
    Field holder, length, source_file, holders_source_file, class_name, symbol_length, symbol_text;
    uint64_t size = 0;
  } pool;
};

}  // namespace prof::java
