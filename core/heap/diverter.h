// Works out, from outside a process that has just started, how to divert the allocator functions that the shim cannot
// interpose: those linked into the program, and a library's own beyond the malloc family.
#pragma once

#include <map>
#include <memory>

#include "core/base/warnings.h"
#include "core/heap/allocator_entries.h"
#include "core/process/address_space.h"

namespace prof {

/// What to tell a user whose allocator cannot be seen.
constexpr std::string_view kHeapAlternative = "`prof heap -p PID` shows where it touches new memory";

/// One thread at a time may use it.
class Diverter {
 public:
  Diverter(ModuleTable& modules, Warnings& warnings) : modules_(modules), warnings_(warnings) {}

  /// Null if there is nothing to divert. `handlers` is where the shim has its wire::Handlers.
  std::unique_ptr<wire::Plan> plan_for(int32_t pid, ProcessAddress handlers);

 private:
  const std::vector<AllocatorEntry>& entries_of(const Module& module, bool is_program);
  /// Returns why not, if the allocator cannot be diverted.
  std::string add_to_plan(wire::Plan& plan, const Mapping& mapping, const std::vector<AllocatorEntry>& entries,
                          const wire::Handlers& handlers, ProcessAddress region) const;

  ModuleTable& modules_;
  Warnings& warnings_;
  std::map<uint32_t, std::vector<AllocatorEntry>> entries_;  ///< By module id.
};

}  // namespace prof
