// What works on this machine and for a program, found by trying it. Nothing is changed.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace prof {

struct Diagnosis {
  enum class Grade : uint8_t { kGood, kLimited, kBad };

  Grade grade = Grade::kGood;
  std::string subject;
  std::string finding;
  std::string fix;  ///< Empty if it is good.
};

std::vector<Diagnosis> examine_machine();
// Each throws Error if there is no such thing.
std::vector<Diagnosis> examine_program(const std::string& name, const std::vector<std::string>& debug_dirs);
std::vector<Diagnosis> examine_process(int32_t pid, const std::vector<std::string>& debug_dirs);

}  // namespace prof
