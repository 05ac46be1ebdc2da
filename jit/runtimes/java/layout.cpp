#include "jit/runtimes/java/layout.h"

#include <elf.h>

#include "core/machine/aarch64/aarch64.h"
#include "core/machine/x86_64/x86_64.h"

namespace prof::java {
namespace {

InterpreterFrame interpreter_frame(int version, const Architecture& architecture) {
  if (architecture.elf_machine == EM_X86_64) {
    return {.bytecode_pointer = version == 8 ? -56 : -64,
            .bytecode_register = x86_64::kR13,
            .method_register = x86_64::kRbx,
            .sender_register = x86_64::kR13,
            .popped_return = x86_64::kRax,
            .sender_at_exit = x86_64::kRbx,
            .return_at_exit = x86_64::kR13};
  }
  return {.bytecode_pointer = version == 8 ? -56 : -72,
          .bytecode_register = 22,
          .method_register = 12,
          .sender_register = static_cast<Register>(version < 20 ? 13 : 19),
          .popped_return = aarch64::kLr,
          .sender_at_exit = static_cast<Register>(version < 20 ? 20 : 9),
          .return_at_exit = aarch64::kLr};
}

}  // namespace

int version_of(const VmStructs& structs, RemoteMemory& memory) {
  constexpr int kOwnNumberOfJava8 = 25;  // Up to then HotSpot had version numbers of its own.
  const auto major = static_cast<int>(structs.field({"Abstract_VM_Version::_vm_major_version"}).read(memory));
  if (major == 0 || !structs.field({"Abstract_VM_Version::_vm_build_number"})) return 0;
  if (structs.field({"Abstract_VM_Version::_vm_security_version"})) return major;
  return major == kOwnNumberOfJava8 ? 8 : 7;
}

Field FieldPicker::operator()(std::initializer_list<std::string_view> names) {
  const Field field = structs_.field(names);
  if (!field && missing_.empty()) missing_ = *names.begin();
  return field;
}

uint64_t FieldPicker::size_of(std::string_view type) {
  constexpr uint64_t kLargest = 4096;
  const uint64_t size = structs_.size_of(type);
  if ((size == 0 || size > kLargest) && missing_.empty()) missing_ = type;
  return size;
}

Layout::Layout(FieldPicker& pick, int java_version, const Architecture& architecture)
    : version(java_version),
      elf_machine(architecture.elf_machine),
      frame(interpreter_frame(java_version, architecture)),
      call_stub_return(pick({"StubRoutines::_call_stub_return_address"})),
      performance_data(pick.optional({"PerfMemory::_start"})) {
  interpreter = {.queue = pick({"AbstractInterpreter::_code"}),
                 .buffer = pick({"StubQueue::_stub_buffer"}),
                 .queue_end = pick({"StubQueue::_queue_end"}),
                 .size = pick({"InterpreterCodelet::_size"}),
                 .description = pick({"InterpreterCodelet::_description"}),
                 .header_size = pick.size_of("InterpreterCodelet")};
  heap = {.list = pick({"CodeCache::_heaps", "CodeCache::_heap"}),
          .only = pick.optional({"CodeCache::_heap"}),
          .list_length = pick({"GrowableArrayBase::_len", "GenericGrowableArray::_len"}),
          .list_data = pick({"GrowableArray<int>::_data"}),
          .memory = pick({"CodeHeap::_memory"}),
          .segment_map = pick({"CodeHeap::_segmap"}),
          .log2_segment_size = pick({"CodeHeap::_log2_segment_size"}),
          .low = pick({"VirtualSpace::_low_boundary"}),
          .high = pick({"VirtualSpace::_high_boundary"}),
          .is_used = pick({"HeapBlock::Header::_used"}),
          .block_header_size = pick.size_of("HeapBlock")};
  blob = {.name = pick({"CodeBlob::_name"}),
          .size = pick({"CodeBlob::_size"}),
          .frame_size = pick({"CodeBlob::_frame_size"}),
          .frame_complete = pick({"CodeBlob::_frame_complete_offset"}),
          .code = pick({"CodeBlob::_code_begin", "CodeBlob::_code_offset"})};

  // From Java 23 on, debug information is outside the code cache, and from 25 on the table of methods is too.
  const Field immutable_data = pick.optional({"nmethod::_immutable_data"});
  const Field mutable_data = pick.optional({"CodeBlob::_mutable_data"});
  compiled = {
      .method = pick({"nmethod::_method", "CompiledMethod::_method"}),
      .compile_id = pick({"nmethod::_compile_id"}),
      .verified_entry = pick({"nmethod::_verified_entry_point", "nmethod::_verified_entry_offset"}),
      .deopt_handler = pick(
          {"nmethod::_deopt_handler_offset", "CompiledMethod::_deopt_handler_begin", "nmethod::_deoptimize_offset"}),
      .deopt_handle_handler = pick({"nmethod::_deopt_mh_handler_offset", "CompiledMethod::_deopt_mh_handler_begin",
                                    "nmethod::_deoptimize_mh_offset"}),
      .original_pc = pick({"nmethod::_orig_pc_offset"}),
      .immutable_data = immutable_data,
      .pcs = pick({"nmethod::_scopes_pcs_offset"}),
      .pcs_end = pick({immutable_data ? "nmethod::_scopes_data_offset" : "nmethod::_dependencies_offset"}),
      .scopes = pick({"nmethod::_scopes_data_offset", "CompiledMethod::_scopes_data_begin"}),
      .metadata_base = mutable_data || !immutable_data ? mutable_data : pick({"CodeBlob::_data_offset"}),
      .metadata = pick({mutable_data ? "CodeBlob::_relocation_size" : "nmethod::_metadata_offset"}),
      .pc_offset = pick({"PcDesc::_pc_offset"}),
      .pc_scope = pick({"PcDesc::_scope_decode_offset"}),
      .size = pick.size_of("nmethod"),
      .pc_size = pick.size_of("PcDesc")};
  method = {.constant_part = pick({"Method::_constMethod"}),
            .access_flags = pick({"Method::_access_flags"}),
            .pool = pick({"ConstMethod::_constants"}),
            .flags = pick({"ConstMethod::_flags", "ConstMethod::_flags._flags"}),
            .code_size = pick({"ConstMethod::_code_size"}),
            .name = pick({"ConstMethod::_name_index"}),
            .signature = pick({"ConstMethod::_signature_index"}),
            .constant_part_size = pick.size_of("ConstMethod")};
  pool = {.holder = pick({"ConstantPool::_pool_holder"}),
          .length = pick({"ConstantPool::_length"}),
          .source_file = pick.optional({"ConstantPool::_source_file_name_index"}),
          .holders_source_file = pick.optional({"InstanceKlass::_source_file_name_index"}),
          .class_name = pick({"Klass::_name"}),
          .symbol_length = pick({"Symbol::_length"}),
          .symbol_text = pick({"Symbol::_body"}),
          .size = pick.size_of("ConstantPool")};
}

}  // namespace prof::java
