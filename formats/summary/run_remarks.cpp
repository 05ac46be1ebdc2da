#include "formats/summary/run_remarks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>
#include <span>

#include "core/profile/circumstances.h"
#include "core/profile/view/display_text.h"

namespace prof {
namespace {

bool has_busy_children(const Profile& profile, const Circumstances& seen) {
  return !seen.busy_children.empty() && seen.children_cpu > std::max(profile.facts.cpu_time, profile.duration / 5) / 10;
}

std::string about_children(const Circumstances& seen) {
  constexpr size_t kMostListed = 32;
  const size_t count = seen.busy_children.size();
  return fmt::format("{} used {:.2f} s of CPU, and -p follows only those born after the attach; add `-p {}`{}",
                     count == 1 ? "a child" : fmt::format("{} children", count), to_seconds(seen.children_cpu),
                     fmt::join(std::span(seen.busy_children).first(std::min(count, kMostListed)), ","),
                     count > kMostListed ? " and the rest" : "");
}

bool was_preempted(const Profile& profile, const Circumstances& seen) {
  return seen.preempted > profile.duration / 2 - profile.facts.cpu_time / 2 && seen.preempted > profile.duration / 4;
}

std::string about_preemption(const Profile& profile, const Circumstances& seen) {
  return fmt::format(
      "it was ready to run but had no CPU for {} of the time; look for other load, a low priority or a CPU quota",
      percent_text(std::min(seen.preempted, profile.duration), profile.duration));
}

std::string why_empty(const Profile& profile, const Circumstances& seen) {
  const RunFacts& facts = profile.facts;
  const int32_t status = facts.exit_status.value_or(0);
  for (const int fault : {SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGSEGV, SIGSYS}) {
    if (status == 128 + fault)
      return fmt::format("it ended with status {}, as after signal {}; check that it runs without prof", status, fault);
  }
  if (facts.heap && seen.is_static) return "it is a static program, which cannot load prof's shim";
  if (facts.heap) {
    return facts.heap->interval > 1 ? "it allocated too little, or through an allocator that prof cannot see; lower "
                                      "--interval, or try `prof "
                                      "heap -p PID`"
                                    : "it allocated nothing that prof can see; try `prof heap -p PID`";
  }
  if (facts.sampler == kPerfRecordSampler) return "perf recorded none of this event; record for longer";
  if (facts.event == "off-cpu") return "it never waited";
  if (facts.event == "wall-clock") return "it ran too briefly; run it for longer, or raise -F";
  if (profile.period_type.name != "cpu") return "too few events happened; run it for longer";
  if (was_preempted(profile, seen) && profile.duration / 50 > profile.period) return about_preemption(profile, seen);
  if (profile.duration / 50 > profile.period && facts.cpu_time < profile.duration / 10)
    return "it was waiting, not running; --wall shows where";
  if (facts.cpu_time / 10 < profile.period) return "it ran too briefly; run it for longer, or raise -F";
  return "it ran, but no sample covers that time";
}

std::string unseen_heap(const std::string& runtime, const Circumstances& seen) {
  if (runtime == "python") {
    return seen.python_uses_malloc ? ""
                                   : "Python's objects of up to 512 bytes come from its own allocator, and are not in "
                                     "this profile; set PYTHONMALLOC=malloc to see them";
  }
  const std::map<std::string_view, std::string_view> tools{{"java", "`jcmd PID GC.class_histogram`"},
                                                           {"node", "`node --heap-prof`"},
                                                           {"dotnet", "dotnet-gcdump"},
                                                           {"go", "runtime/pprof"},
                                                           {"julia", "Profile.Allocs"}};
  const auto tool = tools.find(runtime);
  return fmt::format("{} keeps objects in a heap of its own, and this profile has only what it takes from malloc{}",
                     runtime, tool == tools.end() ? "" : fmt::format("; {} shows that heap", tool->second));
}

}  // namespace

std::vector<std::string> run_remarks(const Profile& profile, const Quality& quality) {
  const Circumstances& seen = circumstances_of(profile.facts);
  const Nanoseconds cpu = profile.facts.cpu_time;
  const bool is_empty = quality.walked == 0 && quality.lost == 0;
  std::vector<std::string> lines;
  if (has_busy_children(profile, seen)) {
    lines.push_back((is_empty ? "no samples: " : "") + about_children(seen));
  } else if (is_empty) {
    lines.push_back("no samples: " + why_empty(profile, seen));
  } else if (profile.period_type.name == "cpu" && profile.facts.scope.empty() && cpu > 0 &&
             cpu < profile.duration / 2 && profile.duration > kSecond / 4) {
    lines.push_back(was_preempted(profile, seen)
                        ? about_preemption(profile, seen)
                        : fmt::format("it was on a CPU for only {} of the time, and the rest is not in this profile; "
                                      "`prof record --wall` shows it",
                                      percent_text(cpu, profile.duration)));
  }
  if (!profile.facts.heap) return lines;
  for (const auto& [runtime, path] : seen.runtimes) {
    if (std::string line = unseen_heap(runtime, seen); !line.empty()) lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace prof
