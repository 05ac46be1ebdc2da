#include "core/ptrace/libunwind_walker.h"

#include <dlfcn.h>
#include <libunwind-ptrace.h>

#include "core/base/error.h"
#include "core/ptrace/stopped_registers.h"

// libunwind's names are macros for the CPU's own.
#define PROF_TEXT(name) #name
#define PROF_FIND(name) reinterpret_cast<decltype(&(name))>(find(PROF_TEXT(name)))

namespace prof {
namespace {

void* find(const char* name) {
  static void* const library = dlopen(kUnwindLibrary, RTLD_NOW | RTLD_GLOBAL) != nullptr
                                   ? dlopen("libunwind-ptrace.so.0", RTLD_NOW | RTLD_GLOBAL)
                                   : nullptr;
  void* found = library == nullptr ? nullptr : dlsym(RTLD_DEFAULT, name);
  if (found == nullptr) throw Error("libunwind-ptrace cannot be loaded", "install it (on Debian: libunwind8)");
  return found;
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
  /// It caches nothing unless asked to, so one serves every process.
  unw_addr_space_t space = PROF_FIND(unw_create_addr_space)(PROF_FIND(_UPT_accessors), 0);
};

LibunwindWalker::LibunwindWalker() : library_(std::make_unique<Library>()) {}

LibunwindWalker::~LibunwindWalker() { library_->close_space(library_->space); }

void LibunwindWalker::walk(int32_t tid, ThreadCapture& capture) const {
  constexpr size_t kMostFrames = 4096;
  const Library& unw = *library_;
  capture.callers.clear();
  capture.callers_end = WalkEnd::kBadUnwindInfo;
  const std::unique_ptr<void, decltype(unw.close_thread)> thread(unw.open_thread(tid), unw.close_thread);
  unw_cursor_t cursor;
  if (!thread || capture.abi != SampleEvent::Abi::k64Bit || unw.start(&cursor, unw.space, thread.get()) != 0) return;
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
