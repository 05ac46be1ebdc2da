#include "tests/fuzz/hotspot_target.h"

#include <elf.h>

#include "core/base/text.h"
#include "core/unwind/unwinder.h"
#include "jit/runtimes/java/hotspot_reader.h"
#include "jit/runtimes/java/java_heap.h"

namespace prof::test {
namespace {

constexpr uint64_t kStatics = 0x10000;
constexpr uint64_t kVersionAddress = 0x2000;

/// Every field that the reader asks for, each at a place of its own in its structure.
java::VmStructs invented_tables(int version, const Architecture& architecture) {
  java::VmStructs structs;
  std::map<std::string, uint64_t> ends;
  const auto add = [&](const std::string& name) {
    const std::string owner = name.substr(0, name.find("::"));
    const bool is_static =
        starts_with_any(name, {"StubRoutines", "AbstractI", "CodeCache", "Perf", "Threads::", "ThreadsSMR",
                               "Compressed", "vmClasses", "JVMFlag::flags", "JVMFlag::num"});
    const bool is_small = name.ends_with("_offset") || name.ends_with("size") || name.ends_with("_index") ||
                          name.ends_with("_length") || name.ends_with("_len") || name.ends_with("_used");
    structs.fields[name] = {is_static ? kStatics + (ends[""] += 8) : (ends[owner] += 8) - 8,
                            static_cast<uint8_t>(is_small ? 1 : 8)};
  };
  for (const char* name : {"Abstract_VM_Version::_vm_major_version", "Abstract_VM_Version::_vm_build_number",
                           "Abstract_VM_Version::_vm_security_version"})
    structs.fields[name] = {kVersionAddress, 1};
  for (const char* name :
       {"PerfMemory::_start", "ConstantPool::_source_file_name_index", "Threads::_thread_list", "JavaThread::_next",
        "JavaThread::_osthread", "JavaThread::_threadObj", "OSThread::_thread_id", "InstanceKlass::_constants",
        "CompressedOops::_shift", "vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]",
        "vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)]"})
    add(name);
  add(version > 20 ? "InstanceKlass::_fieldinfo_stream" : "InstanceKlass::_fields");
  add(version > 22 ? "nmethod::_immutable_data" : "InstanceKlass::_java_fields_count");
  ends["nmethod"] += 64;  // It begins as a CodeBlob does.
  for (;;) {
    java::FieldPicker pick(structs);
    const java::Layout layout(pick, version, architecture);
    if (pick.missing().empty()) return structs;
    if (pick.missing().find("::") != std::string::npos) {
      add(pick.missing());
    } else {
      structs.sizes[pick.missing()] = std::max<uint64_t>(ends[pick.missing()], 16);
    }
  }
}

}  // namespace

// The input repeats through the whole address space, so that every pointer leads somewhere.
void hotspot(Bytes input) {
  if (input.size() < 2) return;
  const auto version = static_cast<uint8_t>(java::kOldestVersion + input[0] % 18);
  const Architecture& architecture = *architecture_for(input[1] % 2 == 0 ? EM_X86_64 : EM_AARCH64);
  size_t budget = 1 << 20;
  const MemoryReader reader = [&](ProcessAddress address, std::span<uint8_t> out) -> size_t {
    if (out.size() > budget) return 0;
    budget -= out.size();
    for (uint64_t at = address.value; uint8_t & byte : out) {
      byte = at == kVersionAddress ? version : input[at % input.size()];
      ++at;
    }
    return out.size();
  };
  RemoteMemory memory(reader, {kStatics});
  ManagedFrames names;
  const ReaderOpening opening =
      java::open_reader_with(invented_tables(version, architecture), {{}, architecture, memory, names});
  if (!opening.reader) return;

  AddressSpace space;
  space.add({{{1}, {uint64_t{1} << 47}}});
  Unwinder unwinder(architecture);
  Walk walk;
  ByteReader words(input);
  for (int sample = 0; sample < 3; ++sample) {
    Registers registers;
    for (Register reg = 0; reg < kRegisterCount; ++reg) registers.set(reg, words.u16());
    const StackMemory stack({registers.get(architecture.stack_pointer).value_or(0)}, slice(input, 0, 512), true);
    unwinder.walk({.space = space, .time = now(), .runtime = opening.reader.get()}, registers, stack, walk);
    for (const Frame& frame : walk.frames) names.describe(frame.managed);
    opening.reader->name_of_thread(words.u8(), "", now());
  }
  java::VmStructs::read(memory, [&](std::string_view /*name*/) { return kStatics + words.u8(); });
}

}  // namespace prof::test
