#include "cli/options/record_options.h"

#include <fmt/format.h>

#include <filesystem>

#include "cli/options/report_options.h"
#include "cli/options/selection_options.h"
#include "core/base/text.h"
#include "core/deliver/recent_past.h"
#include "core/record/books/heap_book.h"
#include "core/source/perf/rings/ring_plan.h"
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
       prof heap [OPTIONS] -p PID [--inject] [-d 30s]

Profile the allocations of a command and its descendants: the total, the peak and the leaks. SIGUSR1 to prof writes a
snapshot of the live heap. With -p it shows where a running process touches new memory, and with --inject too, what it
allocates and frees.
)";

constexpr std::string_view kTopSynopsis = R"(Usage: prof top [OPTIONS] -p PID
       prof top [OPTIONS] -- COMMAND...

Show the hottest functions of the last five seconds, each second. Keys: arrows select, Enter shows callers, / searches,
s sorts, b groups, p pauses, w saves, q quits.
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

void RecordOptions::declare_target(CommandLine& line) {
  line.operands(plan.command, true);
  declare_selection(line, plan.running);
  line.option("-d,--duration", "TIME", "stop sampling after TIME, such as 10s or 2m",
              [this](const std::string& text) { delivery.timing.duration = parse_duration("-d", text); });
  line.flag("--wait-children", "go on until the command's descendants have exited too",
            [this] { plan.waits_for_children = true; });
}

void RecordOptions::declare_scope(CommandLine& line) {
  line.option("--cgroup", "PATH", "record all that runs in a container or a service",
              [this](const std::string& path) { plan.cgroup = path; });
  line.flag("-a,--all", "record the whole machine", [this] { plan.is_of_machine = true; });
}

void RecordOptions::declare_periods(CommandLine& line) {
  line.option("--every", "TIME", "write a profile for each period; -o may hold %n, %t and %p",
              [this](const std::string& text) {
                delivery.timing.every = parse_duration("--every", text);
                if (delivery.timing.every < 100 * kMillisecond)
                  throw UsageError("--every is too short", "give 100ms or more");
              });
  line.option("--keep", "COUNT", "keep only the files of the last COUNT periods",
              [this](const std::string& text) { delivery.keep = parse_count("--keep", text, 1, INT32_MAX); });
}

void RecordOptions::declare_long_recording(CommandLine& line) {
  line.option("--delay", "TIME", "start sampling only after TIME",
              [this](const std::string& text) { delivery.timing.delay = parse_duration("--delay", text); });
  declare_periods(line);
  line.option("--last", "TIME", "keep only the latest TIME; SIGUSR1 writes a numbered snapshot",
              [this](const std::string& text) { delivery.timing.last = parse_duration("--last", text); });
  delivery.timing.checkpoint = Timing::kUsualCheckpoint;
  line.option("--checkpoint", "TIME", "how often to write the profile so far (default 8s), or off",
              [this](const std::string& text) {
                delivery.timing.checkpoint =
                    text == "off" ? std::nullopt : std::optional(parse_duration("--checkpoint", text));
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
                plan.labels[key] = printable(value);
              });
  line.option("--after-write", "COMMAND", "run COMMAND with each finished file as its last argument, or in place of {}",
              [this](const std::string& text) { delivery.after_write = parse_command("--after-write", text); });
  line.flag("--no-command-line", "leave the command's arguments and processes' titles out of the profile",
            [this] { plan.hides_command = true; });
}

void RecordOptions::declare_rate(CommandLine& line, bool is_for_heap) {
  line.option("-F,--frequency", "HZ",
              std::string(is_for_heap ? "with --cpu, " : "") + "samples per second of CPU time (default 999)",
              [this](const std::string& text) {
                plan.sampling.frequency = parse_count("-F", text, 1, kSecond);
                plan.has_frequency = true;
              });
  line.option("--period", "COUNT",
              is_for_heap ? "with -p and no --inject, sample every COUNT page faults"
                          : "take a sample every COUNT events, such as page faults",
              [this](const std::string& text) { plan.sampling.period = parse_count("--period", text, 1, INT32_MAX); });
  line.flag("--no-stitch", "never complete a stack from outside its sample", [this] { plan.stitches = false; });
}

bool RecordOptions::parse_with_the_rest(CommandLine& line, Arguments arguments) {
  line.option("--jit", "MODE", "auto (default), off, or runtimes to switch on too: " + opt_in_runtimes(),
              [this](const std::string& text) { parse_jit(text, plan.jit); });
  line.flag("--keep-jit-files", "keep the files that runtimes wrote for prof", [this] { plan.jit.keep_files = true; });
  declare_files(line, delivery.output);
  declare_content(line, delivery.output);
  return line.parse(arguments);
}

void RecordOptions::declare_summary(CommandLine& line) {
  line.option("--stats", "FILE", "write the closing summary as JSON",
              [this](const std::string& path) { delivery.stats_path = path; });
  line.flag("-q,--quiet", "print only errors and warnings", [this] { delivery.is_quiet = true; });
}

void RecordOptions::check() const {
  check_selection(plan.running);
  if (int{plan.cgroup.has_value()} + int{plan.is_of_machine} + int{static_cast<bool>(plan.running)} > 1)
    throw UsageError("--cgroup, -a and -p each say what to record", "give one");
  if (delivery.timing.last && delivery.timing.every)
    throw UsageError("--last keeps one stretch of time, and --every writes them all", "give one");
  if (delivery.keep && !delivery.timing.every) throw UsageError("--keep has no periods to count", "add --every");
  if (plan.command.empty() && !plan.running && !plan.has_scope())
    throw UsageError("there is nothing to record", "give a command after --, or -p PID");
  if (!plan.command.empty() && plan.running)
    throw UsageError("both a command and -p are given", "give one; -d limits an attach");
  const auto is_stats_path = [&](const std::filesystem::path& path) {
    return path.lexically_normal() == std::filesystem::path(delivery.stats_path).lexically_normal();
  };
  if (!delivery.stats_path.empty() && delivery.stats_path != "/dev/null" &&
      std::ranges::any_of(delivery.output.paths, is_stats_path)) {
    throw UsageError(fmt::format("-o and --stats both name '{}'", delivery.stats_path), "give each a file of its own");
  }
  if (!plan.sampling.event->is_clock() &&
      (plan.has_waits() || plan.sampler == SamplerChoice::kPtrace || plan.uses_libunwind)) {
    throw UsageError("--wall, --off-cpu and the ptrace sampler go only with the CPU clock", "leave out -e");
  }
  if (!plan.may_stop && (plan.sampler == SamplerChoice::kPtrace || plan.uses_libunwind))
    throw UsageError("ptrace and libunwind sample only threads that are stopped", "leave out --no-stop");
  if (plan.sampler == SamplerChoice::kPerf && plan.sampling.stack_size > kLargestSnapshot)
    throw UsageError("the perf sampler copies no more than 64K of a stack",
                     "lower --stack-size, or leave out --sampler");
  if (plan.uses_libunwind && (plan.sampler == SamplerChoice::kPerf || plan.sampler == SamplerChoice::kBpf))
    throw UsageError("libunwind walks only stopped threads", "give --sampler ptrace");
  if (plan.sampling.period && (plan.has_frequency || plan.sampling.event->is_clock())) {
    throw UsageError("--period goes with neither -F nor the CPU clock", "use -F alone, or --period with another event");
  }
  if (plan.has_frequency && plan.sampling.event->default_period != 0) {
    throw UsageError(fmt::format("{} come in bursts, so -F would weigh them wrongly", plan.sampling.event->name),
                     "use --period");
  }
  Profile{.value_types = plan.heap ? HeapBook::value_types() : plan.sampled_types()}.value_index(
      delivery.output.view.value);
}

void RecordOptions::declare_event(CommandLine& line) {
  line.flag("--wall", "record time on and off the CPU",
            [this] { plan.measurement = std::max(plan.measurement, Measurement::kWall); });
  line.flag("--off-cpu", "record only the time off the CPU", [this] { plan.measurement = Measurement::kOffCpu; });
  line.option("--sampler", "NAME", "auto (default), bpf, perf or ptrace", [this](const std::string& name) {
    if (name != "auto" && name != "bpf" && name != "perf" && name != "ptrace")
      throw UsageError(fmt::format("--sampler '{}' makes no sense", name), "give auto, bpf, perf or ptrace");
    plan.sampler = name == "auto"   ? SamplerChoice::kAuto
                   : name == "bpf"  ? SamplerChoice::kBpf
                   : name == "perf" ? SamplerChoice::kPerf
                                    : SamplerChoice::kPtrace;
  });
  line.flag("--no-stop", "never stop a thread, at the price of poorer interpreter frames",
            [this] { plan.may_stop = false; });
  line.option("--unwinder", "NAME", "prof (default), or libunwind, which needs the ptrace sampler",
              [this](const std::string& name) {
                if (name != "prof" && name != "libunwind")
                  throw UsageError(fmt::format("--unwinder '{}' makes no sense", name), "give prof or libunwind");
                plan.uses_libunwind = name == "libunwind";
                plan.jit.walks_itself = !plan.uses_libunwind;
              });
  line.option("-e,--event", "EVENT",
              "cpu-clock (default), cycles, instructions, cache-misses, branch-misses, page-faults",
              [&](const std::string& name) { plan.sampling.event = &find_event_kind(name); });
  declare_rate(line, false);
  line.option("--stack-size", "BYTES", "the most stack that a sample copies (default: 1M with BPF, else 64K)",
              [&](const std::string& text) {
                const auto size = static_cast<uint32_t>(parse_size("--stack-size", text, 64, Copier::kLargestLimit));
                plan.sampling.stack_size = size <= 65536 ? std::min(size, kLargestSnapshot) : size;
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
  delivery.timing.refresh = kSecond;
  delivery.writes_the_end = !delivery.output.paths.empty();  // Without -o, only the key writes a file.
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
  if (delivery.timing.every) {
    delivery.timing.checkpoint.reset();
    make_patterns(delivery.output, *delivery.timing.every);
  }
  if (delivery.timing.last) {
    delivery.timing.checkpoint.reset();
    delivery.timing.every = RecentPast::period_for(*delivery.timing.last);
  }
  return true;
}

bool RecordOptions::parse_for_heap(Arguments arguments) {
  CommandLine line("heap", std::string(kHeapSynopsis));
  plan.measurement = Measurement::kNothing;
  declare_target(line);
  const auto shim = [&]() -> HeapOptions& { return plan.heap ? *plan.heap : plan.heap.emplace(); };
  line.option("--interval", "BYTES", "mean bytes between samples (default 512K); 1 records every allocation",
              [&](const std::string& text) { shim().interval = parse_size("--interval", text, 1, 1 << 30); });
  line.flag("--mmap", "add the program's own anonymous mappings", [&] { shim().wants_mappings = true; });
  line.option("--stack-size", "BYTES", "the most stack that an allocation copies (default and most: 1M)",
              [&](const std::string& text) {
                shim().stack_limit = static_cast<uint32_t>(parse_size("--stack-size", text, 1024, wire::kLargestStack));
              });
  line.flag("--cpu", "record a CPU profile too, as NAME.cpu.EXTENSION",
            [&] { plan.measurement = Measurement::kEvent; });
  line.flag("--inject", "with -p, put code into the process to follow its allocations", [&] { shim().injects = true; });
  declare_rate(line, true);
  declare_periods(line);
  declare_shipping(line);
  declare_summary(line);
  if (!parse_with_the_rest(line, arguments)) return false;
  const bool injects = plan.heap && plan.heap->injects;
  if (injects && !plan.running) throw UsageError("--inject is for a running process", "give -p PID, or leave it out");
  if (injects && plan.heap->wants_mappings) throw UsageError("--mmap needs a command", "leave it out");
  if (delivery.timing.every && plan.measurement != Measurement::kNothing)
    throw UsageError("--cpu does not go with --every", "run `prof record --every` beside it");
  if (injects || !plan.running || !plan.command.empty()) {
    if (plan.has_frequency && plan.measurement == Measurement::kNothing)
      throw UsageError("-F has no CPU profile to apply to", "add --cpu, or use --interval");
    if (plan.sampling.period)
      throw UsageError("--period is for the page faults that -p samples without --inject", "use --interval");
    shim();
  } else {
    if (plan.heap || plan.measurement != Measurement::kNothing)
      throw UsageError("--interval, --mmap, --stack-size and --cpu need a command, since -p samples page faults",
                       "add --inject, or leave them out");
    plan.measurement = Measurement::kEvent;
    plan.sampling.event = &kTouchedPages;
    plan.sampling.reports_page_sizes = true;
    plan.hint =
        "this shows growth, not allocations: where pages were first touched, whether or not they were freed later; "
        "--inject follows malloc and free, and finds leaks";
  }
  check();
  if (delivery.timing.every) make_patterns(delivery.output, *delivery.timing.every);
  return true;
}

}  // namespace prof
