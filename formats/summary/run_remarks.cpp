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
  return fmt::format(
      "{} used {:.{}f} s of CPU, and -p follows only those born after the attach; add --children, or `-p {}`{}",
      count == 1 ? "a child" : fmt::format("{} children", count), to_seconds(seen.children_cpu),
      seen.children_cpu < 10 * kMillisecond ? 4 : 2,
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
  if (facts.heap && seen.runtimes.contains("go")) return "it took nothing from malloc";
  if (facts.heap && seen.is_attach) return "it allocated too little meanwhile; record for longer, or lower --interval";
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

/// Empty unless much more was in memory than the live blocks explain.
std::string about_residence(const HeapFacts& heap, const Circumstances& seen) {
  constexpr int64_t kLarge = 16 << 20;
  const HeapFacts::Residence& most = heap.widest_gap;
  const int64_t gap = most.resident() - most.live;
  const double error = std::sqrt(static_cast<double>(most.live) * static_cast<double>(heap.interval));
  if (gap < std::max({kLarge, most.live / 2, rounded(3 * error)})) return {};
  const int64_t anonymous = std::max<int64_t>(most.anonymous - most.live, 0);
  const int64_t in_heaps = std::min(anonymous, most.malloc_areas);
  const std::string earlier = seen.is_attach ? "blocks from before the attach, " : "";
  std::string owners = earlier + "the program's own mappings or pools, stacks, or an allocator's free space";
  if (!seen.runtimes.empty()) owners = fmt::format("{}'s own heap, {}", seen.runtimes.begin()->first, owners);
  std::vector<std::pair<int64_t, std::string>> parts{
      {in_heaps, fmt::format("up to {} in malloc's heaps ({}free space that it keeps, or overhead)",
                             bytes_text(in_heaps), earlier)},
      {anonymous - in_heaps,
       fmt::format("{} of other anonymous memory ({})", bytes_text(anonymous - in_heaps), owners)},
      {most.files, bytes_text(most.files) + " of mapped files"},
      {most.shared, bytes_text(most.shared) + " of shared memory"}};
  std::ranges::stable_sort(parts, std::greater{});
  std::vector<std::string> shown;
  for (auto& [bytes, text] : parts) {
    if (bytes >= gap / 10) shown.push_back(std::move(text));
  }
  return fmt::format("after {:.2f} s, {} was resident and only {} live; the rest may be {}", to_seconds(most.time),
                     bytes_text(most.resident()), bytes_text(most.live), fmt::join(shown, ", and "));
}

}  // namespace

std::vector<std::string> run_remarks(const Profile& profile, const Quality& quality) {
  const Circumstances& seen = circumstances_of(profile.facts);
  const Nanoseconds cpu = profile.facts.cpu_time;
  const bool is_empty = quality.walked == 0 && quality.lost == 0;
  std::vector<std::string> lines;
  if (has_busy_children(profile, seen) || (is_empty && !seen.busy_children.empty())) {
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
  if (profile.facts.stop_frequency > 0) {
    lines.push_back(
        fmt::format("without BPF, the interpreter's running threads were stopped for an instant, up to {} times a "
                    "second; --no-stop leaves out its frames instead",
                    profile.facts.stop_frequency));
  }
  if (!profile.facts.heap) return lines;
  if (std::string line = about_residence(*profile.facts.heap, seen); !line.empty()) lines.push_back(std::move(line));
  for (const auto& [runtime, path] : seen.runtimes) {
    if (std::string line = unseen_heap(runtime, seen); !line.empty()) lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace prof
