// libFuzzer's entry. PROF_FUZZ_TARGET names the target.
#include <cstdlib>

#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto run = [] {
    const char* name = std::getenv("PROF_FUZZ_TARGET");
    for (const prof::test::FuzzTarget& target : prof::test::fuzz_targets()) {
      if (name != nullptr && target.name == name) return target.run;
    }
    std::abort();
  }();
  run({data, size});
  return 0;
}
