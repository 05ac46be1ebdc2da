#include "core/record/sampler_choice.h"

#include <fmt/format.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/heap/allocator_entries.h"
#include "core/machine/architecture.h"
#include "core/process/helper_program.h"
#include "core/process/procfs.h"
#include "core/source/perf/rings/ring_plan.h"
#include "core/source/ptrace/ptrace_source.h"

namespace prof {
namespace {

/// LeakSanitizer traces its own process as it exits, and fails if another tracer is there just then.
bool checks_for_leaks(const std::string& program) {
  const std::unique_ptr<ElfFile> file = ElfFile::open(program);
  const std::string_view sanitizer = file ? survey_allocator(*file, false).sanitizer : "";
  return sanitizer.ends_with("AddressSanitizer") || sanitizer == "LeakSanitizer";
}

std::unique_ptr<Sampler> open_ptrace(const Plan& plan, Recipes& recipes, ModuleTable& modules, Warnings& warnings) {
  PtraceSource::Options ptrace{plan.has_frequency ? plan.sampling.frequency : PtraceSource::kDefaultFrequency,
                               plan.sampling.stack_size.value_or(ThreadCapture::kStackLimit), plan.uses_libunwind,
                               plan.has_waits(), &recipes};
  if (plan.sampler == SamplerChoice::kAuto) {
    ptrace.may_stop = [&warnings](int32_t pid) {
      if (!checks_for_leaks(fmt::format("/proc/{}/exe", pid))) return true;
      warnings.add(thread_name(pid, pid) +
                   " was not sampled, since ptrace can make its LeakSanitizer fail; set ASAN_OPTIONS=detect_leaks=0, "
                   "and give --sampler ptrace");
      return false;
    };
  }
  return std::make_unique<PtraceSource>(std::move(ptrace), modules, warnings);
}

std::vector<int32_t> aim_at_scope(Sampler& sampler, const Scope& scope, Warnings& warnings) {
  try {
    sampler.watch(scope);
    return {};
  } catch (const Error& refusal) {
    if (scope.is_machine()) throw;
    std::vector<int32_t> attached;
    for (const int32_t pid : scope.processes()) {
      if (pid != getpid() && !executable_mappings(pid).empty()) attached.push_back(pid);
    }
    if (attached.empty()) throw;
    sampler.attach(attached, false);
    warnings.add(fmt::format("{}, so only your processes that are in it now are recorded, with their children; {}",
                             refusal.cause(), refusal.fix()));
    return attached;
  }
}

}  // namespace

std::vector<int32_t> aim_at(const Target& target, Sampler& sampler, const Plan& plan, Warnings& warnings) {
  if (const std::optional<Scope>& scope = target.scope()) return aim_at_scope(sampler, *scope, warnings);
  if (!target.is_command()) {
    sampler.attach(target.pids(), true);
    return target.pids();
  }
  sampler.follow_from_exec(target.pids().front());
  // The events are not yet on when the kernel takes them off, so there is no record of it.
  if (const std::string program = find_program(plan.command.front());
      plan.measurement != Measurement::kNothing && sampler.traits().ends_at_setuid && gains_rights(program))
    warnings.add(setuid_warning(base_name(program)));
  return {};
}

// Whoever asks for a snapshot of the kernel's size gets the kernel's, which may be stitched.
std::unique_ptr<Copier> load_copier(const Plan& plan) {
  if (plan.sampler == SamplerChoice::kBpf) return std::make_unique<Copier>();
  if (plan.sampler != SamplerChoice::kAuto || plan.uses_libunwind || plan.measurement == Measurement::kNothing ||
      plan.sampling.stack_size.value_or(UINT32_MAX) <= kLargestSnapshot)
    return nullptr;
  try {
    return std::make_unique<Copier>();
  } catch (const Error&) {
    return nullptr;
  }
}

std::unique_ptr<InterpreterStops> stops_for_interpreters(const Plan& plan, Sampler& sampler, Recipes& recipes,
                                                         Warnings& warnings) {
  const Sampler::Traits traits = sampler.traits();
  if (plan.sampler != SamplerChoice::kAuto || traits.name != "perf" || !plan.may_stop || !plan.reads_runtimes() ||
      plan.measurement == Measurement::kNothing || !plan.sampling.event->is_clock())
    return nullptr;
  const int64_t frequency =
      plan.has_frequency ? traits.frequency : std::min(traits.frequency, InterpreterStops::kDefaultFrequency);
  const auto may_stop = [](int32_t pid) { return !checks_for_leaks(fmt::format("/proc/{}/exe", pid)); };
  return std::make_unique<InterpreterStops>(sampler, InterpreterStops::Options{frequency, traits.period, may_stop},
                                            recipes, warnings);
}

std::unique_ptr<Sampler> open_sampler(const Plan& plan, std::unique_ptr<Copier>& copier, Recipes& recipes,
                                      ModuleTable& modules, Warnings& warnings) {
  if (plan.sampler == SamplerChoice::kPtrace || plan.uses_libunwind)
    return open_ptrace(plan, recipes, modules, warnings);
  SamplingOptions sampling = plan.measurement != Measurement::kNothing
                                 ? plan.sampling
                                 : SamplingOptions{.event = &kNoSamples, .stack_size = 64};
  sampling.reports_switches = plan.has_waits();
  sampling.register_mask = host_architecture().sampled_register_mask;
  sampling.stack_pointer_word = host_architecture().sampled_stack_pointer();
  try {
    return std::make_unique<PerfSource>(sampling, modules, warnings, copier.get());
  } catch (const Error& refusal) {
    if (plan.sampler == SamplerChoice::kAuto && std::exchange(copier, nullptr))
      return open_sampler(plan, copier, recipes, modules, warnings);
    if (plan.measurement == Measurement::kNothing) return nullptr;
    if (plan.sampler != SamplerChoice::kAuto || !plan.may_stop || plan.heap || plan.is_of_machine ||
        !sampling.event->is_clock())
      throw;
    if (!plan.command.empty() && checks_for_leaks(find_program(plan.command.front()))) {
      throw Error(refusal.cause() + ", and ptrace can make this program's LeakSanitizer fail",
                  "set ASAN_OPTIONS=detect_leaks=0, and give --sampler ptrace");
    }
    std::unique_ptr<Sampler> sampler = open_ptrace(plan, recipes, modules, warnings);
    warnings.add(fmt::format("{}, so threads are stopped with ptrace instead, {} times a second; for less overhead, {}",
                             refusal.cause(), sampler->traits().frequency, refusal.fix()));
    return sampler;
  }
}

}  // namespace prof
