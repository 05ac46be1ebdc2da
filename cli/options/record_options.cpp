#include "cli/options/record_options.h"

#include <fmt/core.h>

#include <filesystem>

#include "cli/commands/after_write.h"
#include "cli/commands/series.h"
#include "cli/options/report_options.h"
#include "core/base/text.h"
#include "core/record/heap_book.h"
#include "core/source/perf/ring_plan.h"
#include "formats/pprof/pprof.h"

namespace prof {
namespace {

constexpr std::string_view kRecordSynopsis = R"(Usage: prof record [OPTIONS] -- COMMAND...
       prof record [OPTIONS] -p PID [-d 30s]
       prof record [OPTIONS] --cgroup PATH | -a

Profile a command and its descendants, running processes, a container or the machine. The profile goes to prof.pb.gz
unless -o is given. SIGUSR2 to prof pauses and resumes.
)";

constexpr std::string_view kHeapSynopsis = R"(Usage: prof heap [OPTIONS] -- COMMAND...
       prof heap [OPTIONS] -p PID [-d 30s]

Profile the allocations of a command and its descendants: the total, the peak and the leaks. SIGUSR1 to prof writes a
snapshot of the live heap. With -p it shows where a running process touches new memory.
)";

constexpr std::string_view kTopSynopsis = R"(Usage: prof top [OPTIONS] -p PID
       prof top [OPTIONS] -- COMMAND...

Show the hottest functions of the last five seconds, each second. Keys: s sorts, b groups, p pauses, w saves, q quits.
)";

std::string opt_in_runtimes() {
  std::string names;
  for (const Runtime* runtime : runtimes()) {
    if (runtime->is_opt_in) names += fmt::format("{}{}", names.empty() ? "" : ",", runtime->name);
  }
  return names;
}

void parse_jit(std::string_view list, JitOptions& jit) {
  do {
    const std::string_view mode = take_until(list, ',');
    jit.is_off = mode == "off";
    if (jit.is_off && (!list.empty() || !jit.opted_in.empty()))
      throw UsageError("--jit=off goes with no runtime", "give one or the other");
    if (std::ranges::count(runtimes(), mode, &Runtime::name) > 0) {
      jit.opted_in.emplace(mode);
    } else if (mode != "off" && mode != "auto") {
      throw UsageError(fmt::format("--jit '{}' makes no sense", mode),
                       "give auto, off, or some of " + opt_in_runtimes());
    }
  } while (!list.empty());
}

}  // namespace

std::vector<ValueType> RecordOptions::sampled_types() const {
  if (sampling.reports_switches) return {{"samples", "count"}, {"cpu", "nanoseconds"}, {"wall", "microseconds"}};
  return {{"samples", "count"}, {std::string(sampling.event->value_name), std::string(sampling.event->unit)}};
}

void RecordOptions::declare_target(CommandLine& line) {
  line.operands(command, true);
  line.option("-p,--pid", "PID", "attach to a running process; repeatable, or a list with commas",
              [this](const std::string& text) { parse_pids("-p", text, pids); });
  line.option("-d,--duration", "TIME", "stop sampling after TIME, such as 10s or 2m",
              [this](const std::string& text) { timing.duration = parse_duration("-d", text); });
  line.flag("--wait-children", "go on until the command's descendants have exited too",
            [this] { wait_for_children = true; });
}

void RecordOptions::declare_scope(CommandLine& line) {
  line.option("--cgroup", "PATH", "record all that runs in a container or a service",
              [this](const std::string& path) { cgroup = path; });
  line.flag("-a,--all", "record the whole machine", [this] { is_of_machine = true; });
}

void RecordOptions::declare_long_recording(CommandLine& line) {
  line.option("--delay", "TIME", "start sampling only after TIME",
              [this](const std::string& text) { timing.delay = parse_duration("--delay", text); });
  line.option("--every", "TIME", "write a profile for each period; -o may hold %n, %t and %p",
              [this](const std::string& text) {
                timing.every = parse_duration("--every", text);
                if (timing.every < 100 * kMillisecond) throw UsageError("--every is too short", "give 100ms or more");
              });
  line.option("--keep", "COUNT", "keep only the files of the last COUNT periods",
              [this](const std::string& text) { keep = parse_count("--keep", text, 1, INT32_MAX); });
  timing.checkpoint = Timing::kUsualCheckpoint;
  line.option("--checkpoint", "TIME", "how often to write the profile so far (default 8s), or off",
              [this](const std::string& text) {
                timing.checkpoint = text == "off" ? std::nullopt : std::optional(parse_duration("--checkpoint", text));
              });
}

void RecordOptions::declare_shipping(CommandLine& line) {
  line.option("--label", "KEY=VALUE", "mark the profile, as for a fleet's back end; repeatable",
              [this](const std::string& text) {
                std::string_view value = text;
                const std::string key = printable(take_until(value, '='));
                if (key.empty() || value.empty())
                  throw UsageError(fmt::format("--label '{}' makes no sense", text),
                                   "give KEY=VALUE, such as service=checkout");
                if (is_own_label(key))
                  throw UsageError(fmt::format("the label '{}' is prof's own", key), "choose another key");
                labels[key] = printable(value);
              });
  line.option("--after-write", "COMMAND", "run COMMAND with each finished file as its last argument, or in place of {}",
              [this](const std::string& text) { after_write = parse_after_write(text); });
}

void RecordOptions::declare_rate(CommandLine& line) {
  line.option("-F,--frequency", "HZ", "samples per second of CPU time (default 999)", [this](const std::string& text) {
    sampling.frequency = parse_count("-F", text, 1, kSecond);
    has_frequency = true;
  });
  line.option("--period", "COUNT", "take a sample every COUNT events, such as page faults",
              [this](const std::string& text) { sampling.period = parse_count("--period", text, 1, INT32_MAX); });
  line.flag("--no-stitch", "never complete a stack from outside its sample", [this] { stitch = false; });
}

bool RecordOptions::parse_with_the_rest(CommandLine& line, Arguments arguments) {
  line.option("--jit", "MODE", "auto (default), off, or runtimes to switch on too: " + opt_in_runtimes(),
              [this](const std::string& text) { parse_jit(text, jit); });
  line.flag("--keep-jit-files", "keep the files that runtimes wrote for prof", [this] { jit.keep_files = true; });
  output.declare_files(line);
  output.declare_content(line);
  return line.parse(arguments);
}

void RecordOptions::declare_summary(CommandLine& line) {
  line.option("--stats", "FILE", "write the closing summary as JSON",
              [this](const std::string& path) { stats_path = path; });
  line.flag("-q,--quiet", "print only errors and warnings", [this] { quiet = true; });
}

void RecordOptions::check() const {
  if (int{cgroup.has_value()} + int{is_of_machine} + int{!pids.empty()} > 1)
    throw UsageError("--cgroup, -a and -p each say what to record", "give one");
  if (keep && !timing.every) throw UsageError("--keep has no periods to count", "add --every");
  if (command.empty() && pids.empty() && !has_scope())
    throw UsageError("there is nothing to record", "give a command after --, or -p PID");
  if (!command.empty() && !pids.empty())
    throw UsageError("both a command and -p are given", "give one; -d limits an attach");
  const auto is_stats_path = [&](const std::filesystem::path& path) {
    return path.lexically_normal() == std::filesystem::path(stats_path).lexically_normal();
  };
  if (!stats_path.empty() && stats_path != "/dev/null" && std::ranges::any_of(output.paths, is_stats_path)) {
    throw UsageError(fmt::format("-o and --stats both name '{}'", stats_path), "give each a file of its own");
  }
  if (!sampling.event->is_clock() &&
      (sampling.reports_switches || sampler == SamplerChoice::kPtrace || uses_libunwind)) {
    throw UsageError("--wall, --off-cpu and the ptrace sampler go only with the CPU clock", "leave out -e");
  }
  if (uses_libunwind && sampler == SamplerChoice::kPerf)
    throw UsageError("libunwind walks only stopped threads", "give --sampler ptrace");
  if (sampling.period && (has_frequency || sampling.event->is_clock())) {
    throw UsageError("--period goes with neither -F nor the CPU clock", "use -F alone, or --period with another event");
  }
  if (has_frequency && sampling.event->default_period != 0) {
    throw UsageError(fmt::format("{} come in bursts, so -F would weigh them wrongly", sampling.event->name),
                     "use --period");
  }
  Profile{.value_types = heap ? HeapBook::value_types() : sampled_types()}.value_index(output.view.value);
}

void RecordOptions::declare_event(CommandLine& line) {
  line.flag("--wall", "record time on and off the CPU", [this] { sampling.reports_switches = true; });
  line.flag("--off-cpu", "record only the time off the CPU",
            [this] { sampling.reports_switches = is_off_cpu_only = true; });
  line.option("--sampler", "NAME", "auto (default), perf or ptrace", [this](const std::string& name) {
    if (name != "auto" && name != "perf" && name != "ptrace")
      throw UsageError(fmt::format("--sampler '{}' makes no sense", name), "give auto, perf or ptrace");
    sampler = name == "auto" ? SamplerChoice::kAuto : name == "perf" ? SamplerChoice::kPerf : SamplerChoice::kPtrace;
  });
  line.option("--unwinder", "NAME", "prof (default), or libunwind, which needs the ptrace sampler",
              [this](const std::string& name) {
                if (name != "prof" && name != "libunwind")
                  throw UsageError(fmt::format("--unwinder '{}' makes no sense", name), "give prof or libunwind");
                uses_libunwind = name == "libunwind";
              });
  line.option("-e,--event", "EVENT",
              "cpu-clock (default), cycles, instructions, cache-misses, branch-misses, page-faults",
              [&](const std::string& name) { sampling.event = &find_event_kind(name); });
  declare_rate(line);
  line.option("--stack-size", "BYTES", "how much stack each sample copies (default and most: 64K)",
              [&](const std::string& text) {
                sampling.stack_size =
                    std::min(static_cast<uint32_t>(parse_size("--stack-size", text, 64, 65536)), kLargestSnapshot);
              });
}

bool RecordOptions::parse_for_top(Arguments arguments) {
  CommandLine line("top", std::string(kTopSynopsis));
  declare_target(line);
  declare_scope(line);
  declare_grouping(line, live_shape);
  declare_event(line);
  if (!parse_with_the_rest(line, arguments)) return false;
  check();
  return true;
}

bool RecordOptions::parse_for_record(Arguments arguments) {
  CommandLine line("record", std::string(kRecordSynopsis));
  declare_target(line);
  declare_scope(line);
  declare_event(line);
  declare_long_recording(line);
  declare_shipping(line);
  declare_summary(line);
  if (!parse_with_the_rest(line, arguments)) return false;
  check();
  if (timing.every) {
    timing.checkpoint.reset();
    make_patterns(output, *timing.every);
  }
  return true;
}

bool RecordOptions::parse_for_heap(Arguments arguments) {
  CommandLine line("heap", std::string(kHeapSynopsis));
  takes_samples = false;
  declare_target(line);
  const auto shim = [&]() -> HeapOptions& { return heap ? *heap : heap.emplace(); };
  line.option("--interval", "BYTES", "mean bytes between samples (default 512K); 1 records every allocation",
              [&](const std::string& text) { shim().interval = parse_size("--interval", text, 1, 1 << 30); });
  line.flag("--mmap", "add the program's own anonymous mappings", [&] { shim().wants_mappings = true; });
  line.option("--stack-size", "BYTES", "the most stack that an allocation copies (default and most: 1M)",
              [&](const std::string& text) {
                shim().stack_limit = static_cast<uint32_t>(parse_size("--stack-size", text, 1024, wire::kLargestStack));
              });
  line.flag("--cpu", "record a CPU profile too, as NAME.cpu.EXTENSION", [&] { takes_samples = true; });
  declare_rate(line);
  declare_summary(line);
  if (!parse_with_the_rest(line, arguments)) return false;
  if (pids.empty() || !command.empty()) {
    if (has_frequency && !takes_samples)
      throw UsageError("-F has no CPU profile to apply to", "add --cpu, or use --interval");
    shim();
  } else {
    if (heap || takes_samples)
      throw UsageError("--interval, --mmap, --stack-size and --cpu need a command, since -p samples page faults",
                       "leave them out");
    takes_samples = true;
    sampling.event = &find_event_kind("page-faults");
    hint = "this shows growth, not allocations: where pages were first touched, whether or not they were freed later";
  }
  check();
  return true;
}

}  // namespace prof
