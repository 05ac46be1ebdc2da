// A function's instructions, with where each comes from and what it has cost.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace prof {

struct ListedInstruction {
  struct Origin {
    std::string function;
    std::string file;
    uint32_t line = 0;  ///< 0 if unknown.

    friend bool operator==(const Origin&, const Origin&) = default;
  };

  uint64_t address = 0;  ///< In its file.
  uint8_t size = 0;
  std::string text;
  uint64_t target = 0;  ///< Of a direct jump or call; else 0.
  std::string callee;   ///< Of a call, or of a jump to another function, if it is known.
  bool is_jumped_to = false;
  std::vector<Origin> origins;  ///< Innermost first; all but the last were inlined.
  int64_t self = 0;
  int64_t total = 0;
};

struct Listing {
  std::string name;
  std::string path;
  int64_t self = 0;
  int64_t total = 0;
  std::string problem;  ///< Why it has no instructions, or they may be wrong.
  std::vector<ListedInstruction> instructions;
};

}  // namespace prof
