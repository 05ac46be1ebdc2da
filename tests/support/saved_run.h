// The raw samples of a real run, kept in memory to be walked by more than one unwinder.
#pragma once

#include <string>
#include <vector>

#include "core/machine/registers.h"
#include "core/process/address_space.h"

namespace prof::test {

/// The command must be one process that never unloads a library.
struct SavedRun {
  struct Sample {
    Registers registers;
    ProcessAddress stack_pointer;
    std::vector<uint8_t> stack;
  };

  explicit SavedRun(const std::vector<std::string>& command);

  ModuleTable modules;
  AddressSpace space;
  std::vector<Sample> samples;
};

}  // namespace prof::test
