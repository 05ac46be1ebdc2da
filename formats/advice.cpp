#include "formats/advice.h"

#include <fmt/core.h>

namespace prof {

namespace {

const char* deeper_snapshot_fix(const RunFacts& facts) {
  constexpr int64_t kNearlyLargestSnapshot = 65000;
  if (facts.stack_size >= kNearlyLargestSnapshot) return "that is the most the kernel copies";
  return facts.sampler == kPerfRecordSampler ? "record with --call-graph dwarf,65528"
                                             : "raise --stack-size and `ulimit -l`";
}

}  // namespace

Advice advice_for(const Quality::WalkGap& gap, const RunFacts& facts) {
  const bool is_perfs = facts.sampler == kPerfRecordSampler;
  switch (gap.cause) {
    case WalkEnd::kSnapshotEnded:
      if (facts.heap)
        return {"the stack is deeper than the part that the shim copies",
                facts.stack_size < (1 << 20) ? "raise --stack-size" : "that is the most it can"};
      return {fmt::format("the stack is deeper than the {} KiB snapshot", (facts.stack_size + 512) / 1024),
              deeper_snapshot_fix(facts)};
    case WalkEnd::kNoSnapshot:
      return {"perf kept no copy of the stack, and no frame pointer proves the next caller",
              "record with --call-graph dwarf"};
    case WalkEnd::kStackUnreadable:
      return {"the kernel's copy of the stack stopped at a page that the program had not touched",
              "rebuild it with -fstack-clash-protection, or shrink its large local arrays"};
    case WalkEnd::kOtherStack:
      if (facts.heap)
        return {"the callers are on another stack, which the shim does not copy", "allocate outside signal handlers"};
      if (is_perfs) return {"the callers are on another stack, which perf does not copy", "use `prof record`"};
      return {"the callers are on another stack, which could not be read in time", "leave a core free for prof"};
    case WalkEnd::kBelowStack:
      return {"its CFI points below the stack pointer, which no snapshot covers",
              "correct the assembly's .cfi directives"};
    case WalkEnd::kNoUnwindInfo: return {"no CFI and no frame pointer", "rebuild it with -fasynchronous-unwind-tables"};
    case WalkEnd::kBadUnwindInfo: return {"its CFI cannot be followed", "correct its .cfi directives, or rebuild it"};
    case WalkEnd::kBadReturnAddress:
      return {"its CFI leads to no return address", "check its .cfi directives, and that nothing overwrites the stack"};
    case WalkEnd::kFileUnavailable:
      if (is_perfs) return {"the file is gone or has changed", "put the recorded build back, or record again"};
      return {"the file could not be read", "keep it in place and readable while recording"};
    case WalkEnd::kUnknownCode:
      return {"generated code with no frame that can be proved", "have its runtime keep frame pointers"};
    case WalkEnd::kException:
      return {"an exception that was being caught had overwritten the frame pointer",
              "throw fewer, or omit frame pointers"};
    case WalkEnd::kUnread:
      return {"the thread was gone from there before its stack could be read",
              "run prof with sudo, or leave a core free for it"};
    case WalkEnd::kUnstated: return {"the file does not say why", "store the recording as pprof"};
    case WalkEnd::kDepthLimit:
      return {"the stack is deeper than prof's limit of 16,384 frames", "look for runaway recursion"};
    case WalkEnd::kUnsupportedAbi:
      return {"32-bit programs are unsupported, and show only the running function", "use a 64-bit build"};
    case WalkEnd::kOverload: return {"prof fell behind, and kept only the running function", "lower -F"};
    default: return {};
  }
}

Advice advice_for(const Quality::NameGap& gap) {
  if (gap.module == kKernelPath) return {"the kernel hides its symbols", "run `sudo sysctl kernel.kptr_restrict=0`"};
  if (gap.module == kUnknownMappingLabel)
    return {"it is generated code", "have its runtime write a jitdump or a perf map"};
  if (gap.module == "[vdso]") return {"the kernel names only its entry points", "install the kernel's debug symbols"};
  return {"it has no symbols for them", "install its debug symbols, or give --debug-dir"};
}

Advice advice_for_lost(const RunFacts& facts) {
  if (facts.sampler == kPerfRecordSampler) return {"perf could not keep up", "raise its -m, or lower its -F"};
  return {"prof could not keep up", facts.heap ? "raise --interval" : "lower -F or --stack-size"};
}

Advice advice_for_unsampled(const RunFacts& facts) {
  if (facts.sampler == "ptrace")
    return {"tasks that ended, or ran only, between two looks", "raise -F, or allow perf_event"};
  if (facts.kernel_sampled) return {"tasks ended between samples", facts.frequency > 0 ? "raise -F" : "lower --period"};
  return {"system calls, or tasks that ended between samples", "run prof with sudo to sample the kernel"};
}

}  // namespace prof
