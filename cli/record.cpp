// `prof record`: wires a target, the sampler, the unwinder, the symbolizer and the outputs together.
#include <fmt/core.h>

#include "cli/closing.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "cli/target.h"
#include "core/recorder/recorder.h"
#include "formats/table.h"
#include "jit/jit_code.h"
#include "symbolize/symbolizer.h"

namespace prof {
namespace {

constexpr Nanoseconds kTick = 250 * kMillisecond;

class CpuRecording {
 public:
  CpuRecording(const RecordOptions& options, Target& target, JitSwitches& switches, NamingOptions naming,
               Console& console)
      : options_(options),
        target_(target),
        console_(console),
        symbolizer_(with_progress(std::move(naming)), warnings_),
        source_(with_registers(options.sampling), modules_, warnings_),
        jit_(switches, warnings_),
        collector_(
            host_architecture(), modules_, jit_,
            {options.stitch, source_.stack_size(), [this](const Module* module) { symbolizer_.prepare(module); }}) {}

  /// Samples until the recording's end, and names what it got.
  Profile run() {
    console_.show(warnings_);
    const Nanoseconds start_time = now(CLOCK_REALTIME);
    const Nanoseconds duration = sample();
    jit_.finish();
    collector_.retry_deferred();
    collector_.account_for(source_.totals(), source_.period());

    naming_started_ = now();
    Profile profile = symbolizer_.name(collector_.recording(), modules_, jit_);
    options_.output.apply_to(profile);
    profile.start_time = start_time;
    profile.duration = duration;
    describe(profile);
    console_.show(warnings_);
    return profile;
  }

 private:
  static SamplingOptions with_registers(SamplingOptions sampling) {
    sampling.register_mask = host_architecture().sampled_register_mask;
    return sampling;
  }

  NamingOptions with_progress(NamingOptions naming) {
    naming.on_progress = [this](const std::string& activity) {
      // Quick naming shows nothing, and is not cut short by the second of two hasty presses of Ctrl-C.
      const bool is_interrupted = target_.is_interrupted();
      if (now() - naming_started_ < kSecond / 2) return true;
      console_.status(activity + " (Ctrl-C skips source lines)");
      if (is_interrupted) warnings_.add("naming was interrupted, so some frames have no lines or inlined calls");
      return !is_interrupted;
    };
    return naming;
  }

  Nanoseconds sample() {
    if (target_.is_command()) {
      source_.follow_from_exec(target_.pids().front());
    } else {
      source_.attach(target_.pids());
    }
    const Nanoseconds start = now();
    for (const int32_t pid : target_.pids()) collector_.add_root(pid, !target_.is_command());
    Recorder recorder(source_, collector_, source_.frequency() > 0 ? kSecond / source_.frequency() : kMillisecond);
    target_.start();

    const std::optional<Nanoseconds> deadline =
        options_.duration ? std::optional(start + *options_.duration) : std::nullopt;
    const auto has_exited = [&] {
      if (!target_.is_command()) show_progress(now() - start);
      return target_.has_exited();
    };
    Target::End end = target_.wait(has_exited, deadline, kTick);
    if (end == Target::End::kDone && options_.wait_for_children) {
      end = target_.wait([&] { return source_.all_exited(); }, deadline, kTick / 10);
    }
    const Nanoseconds duration = now() - start;
    recorder.stop();
    if (end == Target::End::kDone && target_.is_command() && !source_.all_exited()) warn_of_survivors();
    return duration;
  }

  void show_progress(Nanoseconds elapsed) {
    const Collector::Progress& progress = collector_.progress();
    const int64_t samples = progress.samples;
    const std::string whole =
        samples == 0 ? "" : fmt::format(", {} whole", percent_text(std::min(samples, progress.whole.load()), samples));
    console_.status(fmt::format("recording for {:.0f} s: {} samples{}, {} lost; Ctrl-C ends it", to_seconds(elapsed),
                                with_separators(samples), whole, with_separators(progress.lost)));
  }

  void warn_of_survivors() {
    constexpr size_t kMostNamed = 3;
    std::string names;
    size_t count = 0;
    for (const auto& [pid, process] : collector_.processes().all()) {
      if (pid != target_.pids().front() && ++count <= kMostNamed)
        names += fmt::format("{}{} ({})", count > 1 ? ", " : "", process.name, pid);
    }
    if (count > kMostNamed) names += fmt::format(" and {} more", count - kMostNamed);
    if (count > 0)
      warnings_.add(fmt::format(
          "the command has exited, but left {} still running; --wait-children records them to their end", names));
  }

  void describe(Profile& profile) {
    profile.value_types = options_.value_types();
    profile.period_type = profile.value_types.back();
    profile.period = source_.period();
    profile.facts = {.command = options_.command,
                     .pids = target_.pids(),
                     .event = std::string(options_.sampling.event->name),
                     .frequency = source_.frequency(),
                     .stack_size = source_.stack_size(),
                     .kernel_sampled = source_.samples_kernel(),
                     .exit_status = target_.status(),
                     .warnings = warnings_.all(),
                     .hints = jit_.hints()};
    if (!options_.sampling.event->is_clock()) return;
    for (const auto& [pid, total] : source_.totals()) profile.facts.cpu_time += total;
  }

  const RecordOptions& options_;
  Target& target_;
  Console& console_;
  Warnings warnings_;
  ModuleTable modules_;
  Symbolizer symbolizer_;
  PerfSource source_;
  JitCode jit_;
  Collector collector_;
  Nanoseconds naming_started_ = 0;
};

int record(const RecordOptions& options, Console& console) {
  if (options.quiet) console.be_quiet();
  Outputs outputs(options.output, true);
  const auto stats = options.stats_path.empty() ? nullptr : std::make_unique<OutputFile>(options.stats_path);
  const bool takes_stdout = outputs.uses_stdout() || options.stats_path == "-";
  JitSwitches switches(options.jit, options.command);
  const Command::Options command{switches.launch().command, takes_stdout, switches.launch().environment};
  Target target = options.command.empty() ? Target(options.pids) : Target(command);
  raise_descriptor_limit();

  // Taking these apart piece by piece would cost more than the exit that soon follows.
  auto recording = std::make_unique<CpuRecording>(options, target, switches, outputs.naming(), console);
  const Profile& profile = *new Profile(recording->run());
  const bool delivered = deliver(profile, outputs, stats.get(), console);
  if (target.has_exited()) std::ignore = recording.release();
  recording.reset();
  if (!target.is_command()) return delivered ? 0 : kFailed;
  target.wait([&] { return target.has_exited(); }, std::nullopt, 3600 * kSecond);  // After -d it is still running.
  return delivered ? target.status().value_or(kWrapperFailed) : kWrapperFailed;
}

/// Whether the command line means to wrap a command, even if it is wrong in some other way.
bool wraps_command(Arguments arguments, const RecordOptions& options) {
  const auto separator = std::ranges::find(arguments, "--");
  return !options.command.empty() || (separator != arguments.end() && std::next(separator) != arguments.end());
}

}  // namespace

int run_record(Arguments arguments, Console& console) {
  RecordOptions options;
  try {
    return options.parse(arguments) ? record(options, console) : 0;
  } catch (const LaunchError& error) {
    console.error(error.what());
    return error.status();
  } catch (const std::exception& error) {
    if (!wraps_command(arguments, options)) throw;
    console.error(error.what());
    return kWrapperFailed;
  }
}

}  // namespace prof
