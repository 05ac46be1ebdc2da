#include "tests/bench/libunwind_replay.h"

#include <libunwind.h>

#include "core/unwind/stack_memory.h"

// Exported, and the only way to walk a process that is not running, but in no installed header.
extern "C" int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*, unw_proc_info_t*, int,
                                                  void*);

namespace prof::test {
namespace {

struct Subject {
  const AddressSpace& space;
  const SavedRun::Sample& sample;
  StackMemory stack{sample.stack_pointer, sample.stack, false};
};

const Subject& subject_of(void* argument) { return *static_cast<Subject*>(argument); }

int find_function(unw_addr_space_t target, unw_word_t pc, unw_proc_info_t* function, int needs_rules, void* argument) {
  constexpr uint64_t kIndexHeaderSize = 12;
  const Mapping* mapping = subject_of(argument).space.find({pc});
  const ElfFile* file = mapping == nullptr ? nullptr : mapping->elf();
  const std::optional<ElfAddress> index = file == nullptr ? std::nullopt : file->eh_frame_header();
  if (!index) return -UNW_ENOINFO;
  unw_dyn_info_t table{.start_ip = mapping->range.start.value,
                       .end_ip = mapping->range.end.value,
                       .format = UNW_INFO_FORMAT_REMOTE_TABLE};
  table.u.rti.segbase = mapping->to_process(*index).value;
  table.u.rti.table_data = table.u.rti.segbase + kIndexHeaderSize;
  table.u.rti.table_len = ByteReader(file->bytes_at(*index), kIndexHeaderSize - 4).u32();
  return UNW_OBJ(dwarf_search_unwind_table)(target, pc, &table, function, needs_rules, argument);
}

int read_word(unw_addr_space_t /*target*/, unw_word_t address, unw_word_t* word, int /*writes*/, void* argument) {
  const Subject& subject = subject_of(argument);
  std::optional<uint64_t> found = subject.stack.read(address);
  for (auto mapping = subject.space.mappings().begin(); !found && mapping != subject.space.mappings().end();
       ++mapping) {
    const Bytes bytes = mapping->elf() == nullptr ? Bytes{} : mapping->elf()->bytes_at(mapping->to_elf({address}));
    if (!bytes.empty()) std::memcpy(&found.emplace(), bytes.data(), std::min(bytes.size(), sizeof *word));
  }
  *word = found.value_or(0);
  return found ? 0 : -UNW_EINVAL;
}

// libunwind numbers the registers as DWARF does.
int read_register(unw_addr_space_t /*target*/, unw_regnum_t number, unw_word_t* word, int /*writes*/, void* argument) {
  const Registers& registers = subject_of(argument).sample.registers;
  const std::optional<uint64_t> found =
      number < kRegisterCount ? registers.get(static_cast<Register>(number)) : std::nullopt;
  *word = found.value_or(0);
  return found ? 0 : -UNW_EBADREG;
}

}  // namespace

LibunwindReplay::LibunwindReplay(const AddressSpace& space) : space_(space) {
  unw_accessors_t accessors{.find_proc_info = find_function,
                            .put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {},
                            .get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) { return -UNW_ENOINFO; },
                            .access_mem = read_word,
                            .access_reg = read_register};
  target_.reset(unw_create_addr_space(&accessors, 0), unw_destroy_addr_space);
  unw_set_caching_policy(target_.get(), UNW_CACHE_GLOBAL);
  unw_set_cache_size(target_.get(), 1 << 15, 0);  // The most that it allows.
}

size_t LibunwindReplay::walk(const SavedRun::Sample& sample) {
  Subject subject{space_, sample};
  unw_cursor_t cursor;
  size_t frames = 1;
  if (unw_init_remote(&cursor, target_.get(), &subject) != 0) return frames;
  while (unw_step(&cursor) > 0 && frames < 16384) ++frames;
  return frames;
}

}  // namespace prof::test
