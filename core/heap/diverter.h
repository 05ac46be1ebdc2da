// Works out, from outside a process, how to divert the allocator functions that the shim cannot interpose.
#pragma once

#include <map>
#include <memory>

#include "core/base/warnings.h"
#include "core/heap/allocator_entries.h"
#include "core/process/address_space.h"

namespace prof {

/// What to tell a user whose allocator cannot be seen.
constexpr std::string_view kHeapAlternative = "`prof heap -p PID` shows where it touches new memory";
constexpr std::string_view kPageFaultAlternative = "without --inject, `prof heap -p` shows where it touches new memory";

/// A free region for the stubs of the code at `address`; 0 if there is none.
ProcessAddress free_region_near(std::vector<ProcessRange> taken, ProcessAddress address);

/// What cannot be diverted is a warning. One thread at a time may use it.
class Diverter {
 public:
  enum class Reach : uint8_t {
    kAtStart,  ///< An allocator in the program, and what a library's has beyond the malloc family.
    kLoading,  ///< All of those in the libraries that are being loaded.
    kAll,      ///< Every one, for the agent.
  };
  struct Allocator {
    Mapping mapping;
    std::span<const AllocatorEntry> entries;
  };

  Diverter(ModuleTable& modules, Warnings& warnings) : modules_(modules), warnings_(warnings) {}

  /// For the preloaded shim, which has its wire::Handlers at `handlers`. Null if there is nothing to divert.
  std::unique_ptr<wire::Plan> plan_for(int32_t pid, ProcessAddress handlers, Reach reach);

  std::vector<Allocator> allocators_of(int32_t pid, Reach reach);
  /// With its stubs in `region`. It adds all of its entries, or none and returns why.
  std::string add_to_plan(wire::Plan& plan, const Allocator& allocator, const wire::Handlers& handlers,
                          ProcessAddress region);

  /// For a library that a running program has mapped. Returns whether it has an allocator.
  bool note_loaded(const Module& module);
  /// Of those whose allocator has been in no plan.
  void warn_of_undiverted();

 private:
  const std::vector<AllocatorEntry>& entries_of(const Module& module, bool is_program, Reach reach);
  std::string give_up_on(const Allocator& allocator, std::string_view reason);

  ModuleTable& modules_;
  Warnings& warnings_;
  std::map<std::pair<uint32_t, Reach>, std::vector<AllocatorEntry>> entries_;  ///< By module id.
  std::map<std::string, bool> is_planned_;  ///< By the path of each that has an allocator.
};

}  // namespace prof
