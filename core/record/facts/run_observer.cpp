#include "core/record/facts/run_observer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/process/procfs.h"
#include "jit/runtimes/runtime.h"

namespace prof {

Nanoseconds RunObserver::Reading::longest_delay_since(const Reading& first) const {
  Nanoseconds longest = 0;
  for (const auto& [tid, thread] : threads) {
    const auto found = first.threads.find(tid);
    const Thread before = found == first.threads.end() ? Thread{} : found->second;
    // A delay is counted only once it is over.
    const bool never_slept = before.is_ready && thread.turns.length > 0 && thread.turns.sleeps == before.turns.sleeps;
    longest = std::max(longest, never_slept ? time - first.time - (thread.turns.length - before.turns.length)
                                            : thread.turns.delay - before.turns.delay);
  }
  return longest;
}

RunObserver::RunObserver(const Plan& plan, const Target& target, const Launch& launch, Pipeline& pipeline)
    : plan_(plan), target_(target), launch_(launch), pipeline_(pipeline) {
  if (!is_attach()) return;
  if (!plan.running.has_children) first_.children = cpu_time_below(target.pids());
  for (const int32_t pid : target.pids()) {
    for (const char* file : {"cmdline", "environ"})
      attached_settings_ += read_file(fmt::format("/proc/{}/{}", pid, file)).value_or("");
  }
}

void RunObserver::look(const CutRequest& request) {
  constexpr size_t kMostThreads = 64;
  last_ = {.tasks_ended = pipeline_.progress().tasks_ended};
  for (const auto& [pid, before] : first_.children) last_.children[pid] = cpu_time_of(pid);
  if (target_.scope()) return;
  if (request.run_delay > 0) {
    last_.threads[target_.pids().front()].turns.delay = request.run_delay;
    return;
  }
  for (const int32_t pid : target_.pids()) {
    for (const int32_t tid : list_threads(pid)) {
      if (last_.threads.size() == kMostThreads) return;
      const std::optional<StatLine> line = read_stat(fmt::format("/proc/{}/task/{}/stat", pid, tid));
      last_.threads[tid] = {turns_of(pid, tid), line && line->state == 'R'};
    }
  }
}

void RunObserver::find_runtimes(const Cut& cut, Circumstances& seen) const {
  std::string settings = attached_settings_;
  const auto note = [&](const std::string& path) {
    if (const Runtime* runtime = runtime_of_module(path)) seen.runtimes[std::string(runtime->name)] = path;
  };
  if (!launch_.command.empty()) {
    std::error_code ignored;
    const std::string program = std::filesystem::canonical(find_program(launch_.command.front()), ignored);
    note(program);
    if (const std::unique_ptr<ElfFile> file = cut.profile.facts.heap ? ElfFile::open(program) : nullptr) {
      seen.is_static = file->section(".interp") == nullptr;
      if (file->section(".go.buildinfo") != nullptr) seen.runtimes["go"] = "";
    }
    settings = fmt::format("{}", fmt::join(launch_.command, " "));
    for (char** setting = environ; *setting != nullptr; ++setting) settings += fmt::format(" {}", *setting);
    for (const auto& [name, value] : launch_.environment) settings += fmt::format(" {}={}", name, value);
  }
  settings += pipeline_.processes().jit().environments();
  for (const auto& [id, module] : std::map(cut.modules.begin(), cut.modules.end())) note(module->path);
  const auto is_set = [&](std::string_view words) { return settings.find(words) != std::string::npos; };
  seen.jvm_keeps_frame_pointers = is_set("+PreserveFramePointer");
  seen.jvm_was_read =
      std::ranges::any_of(cut.managed, [](const auto& each) { return each.second[0].runtime == &java::kRuntime; });
  seen.python_uses_malloc = is_set("PYTHONMALLOC=malloc");
}

Circumstances RunObserver::circumstances_of(const Profile& profile) const {
  Circumstances seen{
      .is_root = geteuid() == 0,
      .is_attach = is_attach(),
      .has_target_ended = is_attach() && !target_.scope() && std::ranges::all_of(target_.pids(), has_exited),
      .tasks_ended = last_.tasks_ended - first_.tasks_ended,
      .kptr_restrict = kernel_setting("kptr_restrict").value_or(0),
      .tight_limit = tight_limit()};
  const auto share_of = [](Nanoseconds time, Nanoseconds part, Nanoseconds whole) {
    return part >= whole ? time
                         : static_cast<Nanoseconds>(to_seconds(time) * static_cast<double>(part) / to_seconds(whole));
  };
  // The profile leaves out pauses.
  const auto in_span = [&](Nanoseconds time) { return share_of(time, profile.duration, last_.time - first_.time); };
  const Nanoseconds stolen = last_.machine.stolen - first_.machine.stolen;
  seen.stolen = share_of(stolen, profile.facts.cpu_time, last_.machine.busy - first_.machine.busy + stolen);
  seen.preempted = in_span(last_.longest_delay_since(first_));

  std::multimap<Nanoseconds, int32_t, std::greater<>> busiest;
  for (const auto& [pid, before] : first_.children) busiest.emplace(in_span(last_.children.at(pid) - before), pid);
  for (const auto& [time, pid] : busiest) {
    if (time <= seen.children_cpu / 100) break;
    seen.busy_children.push_back(pid);
    seen.children_cpu += time;
  }
  return seen;
}

void RunObserver::describe(Cut& cut, const CutRequest& request) {
  RunFacts& facts = cut.profile.facts;
  facts.command = plan_.command;
  if (plan_.hides_command && !facts.command.empty()) facts.command = {std::string(base_name(plan_.command.front()))};
  if (const std::optional<Scope>& scope = target_.scope()) {
    facts.scope = scope->description();
  } else {
    facts.pids = target_.pids();
  }
  facts.exit_status = request.exit_status;
  facts.labels = plan_.labels;
  if (!plan_.hint.empty()) facts.hints.push_back(plan_.hint);
  if (has_samples(cut.occasion)) {
    Circumstances seen = circumstances_of(cut.profile);
    seen.exit_time = request.exit_time;
    seen.has_small_rings = request.has_small_rings;
    seen.was_throttled = request.was_throttled;
    find_runtimes(cut, seen);
    facts.circumstances = std::make_shared<Circumstances>(std::move(seen));
  }
  if (cut.occasion != Occasion::kStart && cut.occasion != Occasion::kPeriod) return;
  first_ = last_;
  std::erase_if(first_.children, [](const auto& child) { return has_exited(child.first); });
}

void RunObserver::warn_of_survivors(Warnings& warnings) const {
  constexpr size_t kMostNamed = 3;
  std::string names;
  size_t count = 0;
  for (const auto& [pid, process] : pipeline_.processes().table().all()) {
    if (pid != target_.pids().front() && ++count <= kMostNamed)
      names += fmt::format("{}{} ({})", count > 1 ? ", " : "", process.name, pid);
  }
  if (count > kMostNamed) names += fmt::format(" and {} more", count - kMostNamed);
  if (count > 0)
    warnings.add(fmt::format(
        "the command has exited, but left {} still running; --wait-children records them to their end", names));
}

}  // namespace prof
