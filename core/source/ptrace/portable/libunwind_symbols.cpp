#include "core/source/ptrace/libunwind_symbols.h"

#include <libunwind-ptrace.h>

#include <map>
#include <string_view>

#define PROF_ENTRY(name) \
  { PROF_LIBUNWIND_NAME(name), reinterpret_cast<void*>(&(name)) }

namespace prof {

void* libunwind_symbol(const char* name) {
  static const std::map<std::string_view, void*> symbols{
      PROF_ENTRY(_UPT_accessors),        PROF_ENTRY(_UPT_create),
      PROF_ENTRY(_UPT_destroy),          PROF_ENTRY(_UPT_find_proc_info),
      PROF_ENTRY(unw_create_addr_space), PROF_ENTRY(unw_destroy_addr_space),
      PROF_ENTRY(unw_get_reg),           PROF_ENTRY(unw_init_remote),
      PROF_ENTRY(unw_is_signal_frame),   PROF_ENTRY(unw_step)};
  return symbols.at(name);
}

}  // namespace prof
