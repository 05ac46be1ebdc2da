#include "cli/sampler_choice.h"

#include <fmt/format.h>

#include "core/heap/allocator_entries.h"
#include "core/process/helper_program.h"
#include "core/process/procfs.h"
#include "core/ptrace/ptrace_source.h"
#include "core/unwind/architecture.h"

namespace prof {
namespace {

/// LeakSanitizer traces its own process as it exits, and fails if another tracer is there just then.
bool checks_for_leaks(const std::string& program) {
  const std::unique_ptr<ElfFile> file = ElfFile::open(program);
  const std::string_view sanitizer = file ? survey_allocator(*file, false).sanitizer : "";
  return sanitizer.ends_with("AddressSanitizer") || sanitizer == "LeakSanitizer";
}

std::unique_ptr<Sampler> open_ptrace(const RecordOptions& options, ModuleTable& modules, Warnings& warnings) {
  PtraceSource::Options ptrace{options.has_frequency ? options.sampling.frequency : PtraceSource::kDefaultFrequency,
                               options.sampling.stack_size.value_or(ThreadCapture::kStackLimit), options.uses_libunwind,
                               options.sampling.reports_switches};
  if (options.sampler == SamplerChoice::kAuto) {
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

}  // namespace

std::unique_ptr<Sampler> open_sampler(const RecordOptions& options, ModuleTable& modules, Warnings& warnings) {
  if (options.sampler == SamplerChoice::kPtrace || options.uses_libunwind)
    return open_ptrace(options, modules, warnings);
  SamplingOptions sampling =
      options.takes_samples ? options.sampling : SamplingOptions{.event = &kNoSamples, .stack_size = 64};
  sampling.register_mask = host_architecture().sampled_register_mask;
  try {
    return std::make_unique<PerfSource>(sampling, modules, warnings);
  } catch (const Error& refusal) {
    if (!options.takes_samples) return nullptr;
    if (options.sampler == SamplerChoice::kPerf || options.heap || !sampling.event->is_clock()) throw;
    if (!options.command.empty() && checks_for_leaks(find_program(options.command.front()))) {
      throw Error(refusal.cause() + ", and ptrace can make this program's LeakSanitizer fail",
                  "set ASAN_OPTIONS=detect_leaks=0, and give --sampler ptrace");
    }
    std::unique_ptr<Sampler> sampler = open_ptrace(options, modules, warnings);
    warnings.add(fmt::format("{}, so threads are stopped with ptrace instead, {} times a second; for less overhead, {}",
                             refusal.cause(), sampler->frequency(), refusal.fix()));
    return sampler;
  }
}

}  // namespace prof
