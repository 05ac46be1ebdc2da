#include "tests/support/dwfl_walker.h"

#include <elfutils/libdwfl.h>

#include <set>

#include "core/machine/architecture.h"

namespace prof::test {
namespace {

constexpr pid_t kThread = 1;

const SavedRun::Sample& sample_of(void* slot) { return **static_cast<const SavedRun::Sample**>(slot); }

bool read_memory(Dwfl* /*dwfl*/, Dwarf_Addr address, Dwarf_Word* word, void* slot) {
  ByteReader reader(sample_of(slot).stack, address - sample_of(slot).stack_pointer.value);
  *word = reader.u64();
  return reader.ok();
}

bool set_registers(Dwfl_Thread* thread, void* slot) {
  for (const Register reg : host_architecture().sampled_registers) {
    const Dwarf_Word value = sample_of(slot).registers.get(reg).value_or(0);
    dwfl_thread_state_registers(thread, reg, 1, &value);
  }
  dwfl_thread_state_register_pc(thread, sample_of(slot).registers.get(host_architecture().program_counter).value_or(0));
  return true;
}

pid_t next_thread(Dwfl* /*dwfl*/, void* slot, void** thread_argument) {
  return std::exchange(*thread_argument, slot) == nullptr ? kThread : 0;
}

int no_debug_file(Dwfl_Module* /*module*/, void** /*data*/, const char* /*name*/, Dwarf_Addr /*base*/,
                  const char* /*file*/, const char* /*link*/, GElf_Word /*checksum*/, char** /*found*/) {
  return -1;
}

}  // namespace

DwflWalker::DwflWalker(const AddressSpace& space) {
  static constexpr Dwfl_Callbacks kFiles{.find_debuginfo = no_debug_file};
  static constexpr Dwfl_Thread_Callbacks kThreads{
      .next_thread = next_thread, .memory_read = read_memory, .set_initial_registers = set_registers};
  dwfl_ = dwfl_begin(&kFiles);
  std::set<const Module*> reported;
  for (const Mapping& mapping : space.mappings()) {
    if (mapping.elf() == nullptr || !reported.insert(mapping.module).second) continue;
    const char* path = mapping.module->path.c_str();
    Descriptor copy = memory_file(as_text(mapping.elf()->bytes()));
    dwfl_report_elf(dwfl_, path, ("/proc/self/fd/" + std::to_string(copy.get())).c_str(), -1, mapping.bias, true);
  }
  dwfl_report_end(dwfl_, nullptr, nullptr);
  if (!dwfl_attach_state(dwfl_, nullptr, kThread, &kThreads, &sample_)) throw std::runtime_error(dwfl_errmsg(-1));
}

DwflWalker::~DwflWalker() { dwfl_end(dwfl_); }

bool DwflWalker::walk(const SavedRun::Sample& sample, std::vector<ProcessAddress>& frames) {
  sample_ = &sample;
  frames.clear();
  const auto take = [](Dwfl_Frame* frame, void* argument) -> int {
    auto& found = *static_cast<std::vector<ProcessAddress>*>(argument);
    return dwfl_frame_pc(frame, &found.emplace_back().value, nullptr) && found.size() < 10'000 ? DWARF_CB_OK
                                                                                               : DWARF_CB_ABORT;
  };
  return dwfl_getthread_frames(dwfl_, kThread, take, &frames) == 0;
}

}  // namespace prof::test
