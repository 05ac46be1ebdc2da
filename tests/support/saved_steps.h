// Samples of a single-stepped program, each with its true callers, in a file that any machine can read.
#pragma once

#include <string>
#include <vector>

#include "core/base/byte_reader.h"
#include "core/process/address_space.h"

namespace prof::test {

struct SavedSteps {
  struct Sample {
    std::vector<uint8_t> registers;  ///< As perf_event gives them.
    std::vector<uint8_t> stack;
    std::vector<uint8_t> callers;  ///< Words, innermost first, for as long as they are in the program's own file.
  };

  /// One sample at each instruction of the program's own code that runs.
  static SavedSteps of(const std::string& program);
  static SavedSteps parse(Bytes stored);
  std::string stored() const;

  ProcessRange code;
  uint64_t bias = 0;
  std::vector<Sample> samples;
};

}  // namespace prof::test
