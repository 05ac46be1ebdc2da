// The fixture of the tests that run real runtimes.
#pragma once

#include <fmt/format.h>

#include "tests/e2e/recording_test.h"

namespace prof::test {

class RuntimeTest : public RecordingTest {
 protected:
  void require(const std::string& program) const {
    if (run("command -v " + program).status != 0) skip_for_want_of(program);
  }

  /// Whatever is left of the JIT files of the process whose pid is in the file "pid".
  std::string leftovers() const {
    return run("ls -d /tmp/{perf*-$(cat pid).map,jit-$(cat pid).dump} isolate-* .debug 2>/dev/null").out;
  }

  /// The start of a command under which no process's memory can be read, so that runtimes need their files.
  std::string unable_to_read() const {
    must("gcc -DREFUSED=__NR_process_vm_readv $W/refuse_perf.c -o refuse_reads");
    return "./refuse_reads ";
  }
};

}  // namespace prof::test
