#include "formats/summary/advice.h"

#include <fmt/format.h>

#include "core/base/text.h"

namespace prof {
namespace {

constexpr const char* kUnknownCause = "the cause is not known";

/// Null for code in no file.
const Binary* binary_called(std::string_view module, const Profile& profile) {
  const auto found =
      std::ranges::find(profile.binaries, module, [](const Binary& binary) { return base_name(binary.path); });
  return found == profile.binaries.end() ? nullptr : &*found;
}

Advice under_limit(const Circumstances& seen) {
  return {seen.tight_limit == "ulimit -n" ? "prof was out of descriptors" : "prof was short of memory",
          fmt::format("raise `{}`", seen.tight_limit)};
}

Advice for_deep_stack(const RunFacts& facts) {
  constexpr int64_t kNearlyLargestSnapshot = 65000;
  constexpr int64_t kLargestCopy = 1 << 20;
  constexpr int64_t kPtraceCopy = 256 << 10;
  if (facts.heap) {
    return {"the stack is deeper than the part that the shim copies",
            facts.stack_size < kLargestCopy ? "raise --stack-size" : ""};
  }
  const std::string reason =
      fmt::format("the stack is deeper than the {} KiB snapshot", (facts.stack_size + 512) / 1024);
  if (facts.sampler == "ptrace") return {reason, facts.stack_size < kPtraceCopy ? "leave out --stack-size" : ""};
  if (facts.sampler == "bpf") return {reason, "raise --stack-size, up to 8M, or have `--sampler perf` infer the rest"};
  const bool is_perfs = facts.sampler == kPerfRecordSampler;
  if (facts.stack_size >= kNearlyLargestSnapshot) {
    const bool can_stop =
        facts.stop_frequency == 0 && facts.scope.empty() && (facts.cpu_time > 0 || facts.event == "off-cpu");
    return {reason + ", which is the most that the kernel copies",
            can_stop ? "`prof record --sampler ptrace` copies more, but stops the threads" : ""};
  }
  if (is_perfs) return {reason, "record with --call-graph dwarf,65528"};
  const Circumstances& seen = circumstances_of(facts);
  return {reason, seen.is_root && !seen.has_small_rings ? "raise --stack-size"
                                                        : "raise --stack-size if you gave it, or else `ulimit -l`"};
}

Advice for_other_stack(const RunFacts& facts, const Quality& quality) {
  const std::string reason = "the callers are on another stack, which ";
  if (facts.heap) return {reason + "the shim does not copy"};
  if (facts.sampler == kPerfRecordSampler) return {reason + "perf does not copy", "use `prof record`"};
  if (quality.stitched_live == 0) return {reason + "a sample does not hold"};
  return {reason + "could not always be read in time", "leave a core free for prof"};
}

// Of the runtimes that prof knows, only the JVM has a switch for frame pointers. A script may have given it unseen, but
// then few walks would end here.
Advice for_generated_code(const Quality::WalkGap& gap, const Circumstances& seen, const Quality& quality) {
  const char* reason = "generated code with no frame that can be proved";
  if (!seen.runtimes.contains("java") || seen.jvm_keeps_frame_pointers || seen.jvm_was_read ||
      gap.samples < quality.walked / 20)
    return {reason};
  return {reason,
          seen.is_attach ? "start the JVM with -XX:+PreserveFramePointer" : "give the JVM -XX:+PreserveFramePointer"};
}

Advice for_kernel_names(const Profile& profile) {
  const Circumstances& seen = circumstances_of(profile.facts);
  if (profile.facts.sampler == kPerfRecordSampler) return {"no symbols of the recorded kernel could be read"};
  if (seen.kptr_restrict > (seen.is_root ? 1 : 0)) {
    return {"the kernel hides its symbols",
            seen.is_root ? "run `sysctl kernel.kptr_restrict=1`" : "run `sudo sysctl kernel.kptr_restrict=0`"};
  }
  return seen.tight_limit.empty() ? Advice{"/proc/kallsyms gave no names for them"} : under_limit(seen);
}

}  // namespace

std::string debug_file_fix(Origin origin, std::string_view own_fix) {
  switch (origin) {
    case Origin::kSystem: return "install its package's debug symbols";
    case Origin::kPrebuilt: return "if its makers publish debug symbols, give their folder as --debug-dir";
    default: return fmt::format("{}, or give --debug-dir with its debug file", own_fix);
  }
}

Advice advice_for(const Quality::WalkGap& gap, const Profile& profile, const Quality& quality) {
  const RunFacts& facts = profile.facts;
  const Circumstances& seen = circumstances_of(facts);
  const Binary* binary = binary_called(gap.module, profile);
  const auto if_own = [&](const char* fix) {
    return binary != nullptr && origin_of(binary->path, seen) == Origin::kOwn ? fix : "";
  };
  switch (gap.cause) {
    case WalkEnd::kSnapshotEnded: return for_deep_stack(facts);
    case WalkEnd::kNoSnapshot:
      return {"perf kept no copy of the stack, and no frame pointer proves the next caller",
              "record with --call-graph dwarf"};
    case WalkEnd::kStackUnreadable:
      return {"the kernel's copy of the stack stopped at a page that the program had not touched",
              if_own("rebuild it with -fstack-clash-protection, or shrink its large local arrays")};
    case WalkEnd::kOtherStack: return for_other_stack(facts, quality);
    case WalkEnd::kBelowStack:
      return {"its CFI points below the stack pointer, which no snapshot covers",
              if_own("correct the assembly's .cfi directives")};
    case WalkEnd::kNoUnwindInfo:
      return {"no CFI and no frame pointer", if_own("rebuild it with -fasynchronous-unwind-tables")};
    case WalkEnd::kBadUnwindInfo:
      return {"its CFI cannot be followed", if_own("correct its .cfi directives, or rebuild it")};
    case WalkEnd::kBadReturnAddress:
      return {"its frame leads to no return address",
              if_own("check its .cfi directives, and that nothing overwrites the stack")};
    case WalkEnd::kFileUnavailable:
      if (facts.sampler == kPerfRecordSampler)
        return {"the file is gone or has changed", "put the recorded build back, or record again"};
      if (!seen.tight_limit.empty()) return under_limit(seen);
      return {"the file could not be read", if_own("keep it in place and readable while recording")};
    case WalkEnd::kUnknownCode: return for_generated_code(gap, seen, quality);
    case WalkEnd::kException: return {"an exception that was being caught had overwritten the frame pointer"};
    case WalkEnd::kUnread:
      return {"the thread was gone from there before its stack could be read",
              seen.is_root || facts.kernel_sampled ? "" : "run prof with sudo, or leave a core free for it"};
    case WalkEnd::kUnstated: return {"the file does not say why"};
    case WalkEnd::kDepthLimit:
      return {"the stack is deeper than prof's limit of 16,384 frames, or 1,024 of an interpreter",
              "look for runaway recursion"};
    case WalkEnd::kUnsupportedAbi:
      return {"32-bit programs are unsupported, and show only the running function", "use a 64-bit build"};
    case WalkEnd::kOverload:
      return {"prof fell behind, and kept only the running function", advice_for_lost(facts).fix};
    default: return {kUnknownCause};
  }
}

Advice advice_for(const Quality::NameGap& gap, const Profile& profile) {
  const Circumstances& seen = circumstances_of(profile.facts);
  if (gap.module == kKernelPath) return for_kernel_names(profile);
  if (gap.module == "[vdso]") return {"the kernel names only its entry points"};
  const Binary* binary = binary_called(gap.module, profile);
  if (binary == nullptr) {
    // For a runtime that prof knows, a hint says so if it has named nothing.
    if (!seen.runtimes.empty()) return {"it is generated code that its runtime has not listed"};
    return {"it is code in no file", "if a runtime generates it, have that write a jitdump or a perf map"};
  }
  if (binary->has_symbols) return {"its symbols were read, and do not cover that code"};
  if (!seen.tight_limit.empty()) return under_limit(seen);
  if (binary->limit == 0) return {"the file could not be read"};
  return {"it has no symbols for them", debug_file_fix(origin_of(binary->path, seen), "do not strip it")};
}

Advice advice_for_lines(const Location& location, const Profile& profile) {
  const std::string_view path = profile.path_of(location);
  if (path == kJitPath) return {"its runtime gave no line numbers"};
  if (path == kKernelPath) return {"prof reads no line numbers for the kernel"};
  if (profile.is_remark(location)) return {"it is a label, and has no source"};
  if (path.empty() || profile.facts.event.empty())
    return {"the profile has no line numbers for it", "record with `prof record`, and store the profile as pprof"};
  const auto has_line = [&](const Location& other) {
    return other.binary == location.binary && other.lines[0].number != 0;
  };
  if (std::ranges::any_of(profile.locations, has_line)) return {"its file's debug information gives no lines for it"};
  return {"it has no line numbers",
          debug_file_fix(origin_of(path, circumstances_of(profile.facts)), "build it with -g")};
}

Advice advice_for_lost(const RunFacts& facts) {
  if (facts.sampler == kPerfRecordSampler) return {"perf could not keep up", "raise its -m, or lower its -F"};
  if (facts.heap) return {"prof could not keep up", "raise --interval"};
  const Circumstances& seen = circumstances_of(facts);
  if (seen.was_throttled)
    return {"the kernel throttled the sampling", facts.frequency > 0 ? "lower -F" : "raise --period"};
  if (seen.has_small_rings)
    return {"prof could not keep up, with so little locked memory", "raise `ulimit -l`, or lower --stack-size"};
  return {"prof could not keep up", facts.frequency > 0 ? "lower -F or --stack-size" : "raise --period"};
}

// Each cause is held to the most samples that it can account for.
Advice advice_for_unsampled(int64_t samples, const RunFacts& facts) {
  const Circumstances& seen = circumstances_of(facts);
  if (facts.sampler == "ptrace") {
    if (seen.tight_limit == "ulimit -n") return under_limit(seen);
    return {seen.tasks_ended > 1 ? "tasks ended, or ran only, between two looks" : "threads ran between two looks",
            "raise -F"};
  }
  const auto in_samples = [&](Nanoseconds time) {
    return facts.cpu_time > 0 ? to_seconds(time) * static_cast<double>(facts.frequency) : 0;
  };
  // These two were measured, whereas a task that ends may leave anything up to a sample.
  const double unexplained = static_cast<double>(samples) - in_samples(seen.exit_time) - in_samples(seen.stolen);
  std::multimap<double, Advice, std::greater<>> causes{
      {std::min(static_cast<double>(seen.tasks_ended), std::max(unexplained, 0.0)),
       {"tasks ended between samples", facts.frequency > 0 ? "raise -F" : "lower --period"}},
      {in_samples(seen.exit_time), {"the kernel was ending processes, which no event follows"}},
      {in_samples(seen.stolen), {"the host of this virtual machine took the CPU away"}}};
  double rest = static_cast<double>(samples);
  for (const auto& [amount, cause] : causes) rest -= amount;
  if (facts.kernel_sampled) {
    causes.emplace(rest, Advice{kUnknownCause});
  } else {
    causes.emplace(rest, Advice{"time in the kernel, which prof was not allowed to sample",
                                seen.is_root ? "give it CAP_PERFMON" : "run prof with sudo"});
  }
  return causes.begin()->second;
}

}  // namespace prof
