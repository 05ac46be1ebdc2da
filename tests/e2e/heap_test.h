// The fixture of the tests of `prof heap`.
#pragma once

#include "tests/e2e/recording_test.h"

namespace prof::test {

class HeapTest : public RecordingTest {
 protected:
  void build_allocations(const std::string& flags = "") const {
    must("g++ -std=c++20 -O2 -w -pthread $W/allocations.cpp -o app " + flags);
  }

  /// Runs `prof heap`, which must succeed, into out.pb.gz.
  void profile_heap(const std::string& arguments, const std::string& prof = "prof") {
    messages = must(prof + " heap --stats stats.json -o out.pb.gz " + arguments).err;
  }

  Stacks value(const std::string& name, const std::string& file = "out.pb.gz") const {
    return Stacks(must("prof report --no-inline -o - --value " + name + " " + file).out);
  }
};

}  // namespace prof::test
