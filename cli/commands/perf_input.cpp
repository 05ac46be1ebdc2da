#include "cli/commands/perf_input.h"

#include <elf.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/base/error.h"
#include "core/profile/view/statistics.h"
#include "core/record/pipeline.h"
#include "core/source/perf_data/replay.h"
#include "symbolize/symbolizer.h"

namespace prof {
namespace {

const Architecture& architecture_of(const std::string& machine) {
  if (machine.empty()) return host_architecture();
  const Architecture* found = architecture_for(machine == "x86_64" ? EM_X86_64 : machine == "aarch64" ? EM_AARCH64 : 0);
  if (found == nullptr) throw Error("it was recorded on a CPU other than x86-64 and arm64", "read it with perf");
  return *found;
}

void warn_of_gaps(const RecordReader& reader, const Replay& replay, const std::string& name, Warnings& warnings) {
  const Replay::Findings& findings = replay.findings();
  if (!reader.problem().empty())
    warnings.add(fmt::format("{} {}; the samples before that point were read", name, reader.problem()));
  if (findings.malformed_samples > 0)
    warnings.add(fmt::format("{} has {} malformed samples, which were left out", name, findings.malformed_samples));
  if (findings.throttled >= kNotableThrottling) warnings.add(fmt::format("{}: {}", name, kThrottleWarning));
  if (!findings.other_events.empty()) {
    warnings.add(fmt::format("{} also has samples of {}; choose one with --value", name,
                             fmt::join(findings.other_events, ", ")));
  }
}

void describe(Profile& profile, const PerfDataHeader& header, const Replay& replay) {
  const auto& [attributes, event, value_name, unit] = replay.subject();
  profile.value_types = {{"samples", "count"}, {value_name, unit}};
  profile.period_type = profile.value_types.back();
  profile.period = total_of(profile, 1) / std::max<int64_t>(total_of(profile, 0), 1);
  profile.duration = std::max<Nanoseconds>(replay.findings().last_sample - replay.findings().first_sample, 0);
  profile.start_time = std::max<Nanoseconds>(header.file_times.last - profile.duration, 0);
  RunFacts& facts = profile.facts;
  const auto dashes = std::ranges::find(header.command, "--");
  facts.command = {dashes == header.command.end() ? header.command.begin() : std::next(dashes), header.command.end()};
  facts.event = event;
  facts.frequency = attributes.freq != 0 ? static_cast<int32_t>(attributes.sample_freq & INT32_MAX) : 0;
  facts.stack_size = attributes.sample_stack_user;
  facts.kernel_sampled = attributes.exclude_kernel == 0;
  facts.cpu_time = value_name == "cpu" ? total_of(profile, 1) : 0;
  facts.sampler = kPerfRecordSampler;
  facts.monotonic_start = header.is_monotonic() ? replay.findings().first_sample : 0;
}

}  // namespace

Profile read_perf_data(RecordReader reader, const std::string& name, std::string_view value, NamingOptions naming,
                       Warnings& warnings) {
  raise_descriptor_limit();
  ModuleTable modules;
  Replay replay(reader, modules, value);
  const PerfDataHeader& header = reader.header();
  const Plan plan{.past = PastRecording{header.is_monotonic(), header.file_times.last},
                  .architecture = &architecture_of(header.cpu()),
                  .stitches = false,
                  .jit = {.is_off = true}};
  JitSwitches switches(plan.jit, {});
  Pipeline pipeline(plan, modules, switches, warnings);
  replay.run([&](std::span<const Event> events) { pipeline.take(events); });
  Cut cut = pipeline.cut({});
  pipeline.save_rules();
  warn_of_gaps(reader, replay, name, warnings);

  const Replay::Findings& findings = replay.findings();
  naming.kernel = {findings.kernel_build_id, findings.kernel_anchor, findings.kernel_anchor_address,
                   perfs_copy_of(findings.kernel_build_id, "kallsyms"), header.may_be_of_this_boot()};
  cut.start = findings.first_sample;
  Profile profile = Symbolizer(std::move(naming), warnings).name(std::move(cut));
  describe(profile, header, replay);
  return profile;
}

}  // namespace prof
