#include "core/source/ptrace/libunwind_walker.h"

#include <absl/container/flat_hash_map.h>
#include <libunwind-ptrace.h>

#include "core/base/byte_reader.h"
#include "core/process/procfs.h"
#include "core/source/ptrace/libunwind_symbols.h"

#define PROF_FIND(name) reinterpret_cast<decltype(&(name))>(libunwind_symbol(PROF_LIBUNWIND_NAME(name)))

namespace prof {
namespace {

/// The memory of the thread that is being walked. libunwind's own reader makes a system call for each word, which keeps
/// the thread stopped for milliseconds.
class StoppedMemory {
 public:
  void turn_to(int32_t tid) {
    tid_ = tid;
    pieces_.clear();
  }

  std::optional<uint64_t> word_at(uint64_t address) {
    const uint64_t offset = address % kPiece;
    const auto [known, is_new] = pieces_.try_emplace(address - offset);
    std::vector<uint8_t>& bytes = known->second;
    if (is_new) {
      bytes.resize(kPiece + sizeof(uint64_t));
      bytes.resize(read_process_memory(tid_, {known->first}, bytes));
    }
    ByteReader reader(bytes, offset);
    const uint64_t word = reader.u64();
    return reader.ok() ? std::optional(word) : std::nullopt;
  }

 private:
  static constexpr uint64_t kPiece = 1024;
  int32_t tid_ = 0;
  absl::flat_hash_map<uint64_t, std::vector<uint8_t>> pieces_;
};

// The callbacks' own argument belongs to libunwind-ptrace.
thread_local StoppedMemory stopped_memory;

unw_accessors_t make_accessors() {
  unw_accessors_t accessors = *PROF_FIND(_UPT_accessors);
  accessors.access_mem = [](unw_addr_space_t, unw_word_t address, unw_word_t* value, int is_write, void*) -> int {
    const std::optional<uint64_t> word = is_write != 0 ? std::nullopt : stopped_memory.word_at(address);
    if (word) *value = *word;
    return word ? 0 : -UNW_EINVAL;
  };
  return accessors;
}

}  // namespace

struct LibunwindWalker::Library {
  decltype(&_UPT_create) open_thread = PROF_FIND(_UPT_create);
  decltype(&_UPT_destroy) close_thread = PROF_FIND(_UPT_destroy);
  decltype(&unw_init_remote) start = PROF_FIND(unw_init_remote);
  decltype(&unw_step) step = PROF_FIND(unw_step);
  decltype(&unw_get_reg) get_register = PROF_FIND(unw_get_reg);
  decltype(&_UPT_find_proc_info) find_function = PROF_FIND(_UPT_find_proc_info);
  decltype(&unw_is_signal_frame) is_interrupted = PROF_FIND(unw_is_signal_frame);
  decltype(&unw_destroy_addr_space) close_space = PROF_FIND(unw_destroy_addr_space);
  unw_accessors_t accessors = make_accessors();
  /// It caches nothing unless asked to, so one serves every process.
  unw_addr_space_t space = PROF_FIND(unw_create_addr_space)(&accessors, 0);
};

LibunwindWalker::LibunwindWalker() : library_(std::make_unique<Library>()) {}

LibunwindWalker::~LibunwindWalker() { library_->close_space(library_->space); }

void LibunwindWalker::walk(int32_t tid, ThreadCapture& capture) const {
  constexpr size_t kMostFrames = 4096;
  const Library& unw = *library_;
  stopped_memory.turn_to(tid);
  capture.callers.clear();
  capture.callers_end = WalkEnd::kBadUnwindInfo;
  const std::unique_ptr<void, decltype(unw.close_thread)> thread(unw.open_thread(tid), unw.close_thread);
  unw_cursor_t cursor;
  if (!thread || capture.is_32_bit || unw.start(&cursor, unw.space, thread.get()) != 0) return;
  for (unw_word_t pc = 0; unw.get_register(&cursor, UNW_REG_IP, &pc) == 0;) {
    const unw_word_t address = capture.callers.empty() || unw.is_interrupted(&cursor) > 0 ? pc : pc - 1;
    capture.callers.push_back(address);
    unw_proc_info_t function{};
    if (unw.find_function(unw.space, address, &function, 0, thread.get()) != 0 ||
        capture.callers.size() == kMostFrames) {
      capture.callers_end = capture.callers.size() == kMostFrames ? WalkEnd::kDepthLimit : WalkEnd::kNoUnwindInfo;
      return;
    }
    const int more = unw.step(&cursor);
    if (more == 0) capture.callers_end = WalkEnd::kWhole;
    if (more <= 0) return;
  }
}

}  // namespace prof
