#include "cli/commands/run_observer.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/limits.h"
#include "core/process/cpu_usage.h"
#include "core/process/procfs.h"
#include "core/profile/circumstances.h"
#include "jit/runtimes/runtime.h"

namespace prof {

struct RunObserver::Reading {
  struct Thread {
    Turns turns;
    bool is_ready = false;
  };

  Nanoseconds time = now();
  MachineTime machine = machine_time();
  int64_t tasks_ended = 0;
  std::map<int32_t, Thread> threads;
  std::map<int32_t, Nanoseconds> children;

  Nanoseconds longest_delay_since(const Reading& first) const {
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
};

RunObserver::RunObserver(const Target& target, const Launch& launch, const std::atomic<int64_t>& tasks_ended)
    : target_(target), launch_(launch), tasks_ended_(tasks_ended) {
  if (!is_attach()) return;
  for (const int32_t pid : target.pids()) {
    for (const char* file : {"cmdline", "environ"})
      attached_settings_ += read_file(fmt::format("/proc/{}/{}", pid, file)).value_or("");
  }
}

RunObserver::~RunObserver() = default;

RunObserver::Reading RunObserver::read() const {
  constexpr size_t kMostThreads = 64;
  Reading reading{.tasks_ended = tasks_ended_};
  if (target_.scope()) return reading;
  if (target_.run_delay() > 0) {
    reading.threads[target_.pids().front()].turns.delay = target_.run_delay();
    return reading;
  }
  for (const int32_t pid : target_.pids()) {
    for (const int32_t tid : list_threads(pid)) {
      if (reading.threads.size() == kMostThreads) break;
      const std::optional<StatLine> line = read_stat(fmt::format("/proc/{}/task/{}/stat", pid, tid));
      reading.threads[tid] = {turns_of(pid, tid), line && line->state == 'R'};
    }
  }
  return reading;
}

void RunObserver::start() {
  const std::unique_ptr<Reading> earlier = std::exchange(first_, std::make_unique<Reading>(read()));
  if (!is_attach()) return;
  first_->children = cpu_time_below(target_.pids());
  // Those that were born after the attach are being recorded.
  if (earlier)
    std::erase_if(first_->children, [&](const auto& child) { return !earlier->children.contains(child.first); });
}

void RunObserver::stop() {
  last_ = std::make_unique<Reading>(read());
  for (const auto& [pid, time] : first_->children) last_->children[pid] = cpu_time_of(pid);
}

void RunObserver::find_runtimes(const Profile& profile, Circumstances& seen) const {
  std::string settings = attached_settings_;
  const auto note = [&](const std::string& path) {
    if (const Runtime* runtime = runtime_of_module(path)) seen.runtimes[std::string(runtime->name)] = path;
  };
  if (!launch_.command.empty()) {
    std::error_code ignored;
    const std::string program = std::filesystem::canonical(find_program(launch_.command.front()), ignored);
    note(program);
    if (const std::unique_ptr<ElfFile> file = profile.facts.heap ? ElfFile::open(program) : nullptr) {
      seen.is_static = file->section(".interp") == nullptr;
      if (file->section(".go.buildinfo") != nullptr) seen.runtimes["go"] = "";
    }
    settings = fmt::format("{}", fmt::join(launch_.command, " "));
    for (char** setting = environ; *setting != nullptr; ++setting) settings += fmt::format(" {}", *setting);
    for (const auto& [name, value] : launch_.environment) settings += fmt::format(" {}={}", name, value);
  }
  settings += environments_;
  for (const Binary& binary : profile.binaries) note(binary.path);
  const auto is_set = [&](std::string_view words) { return settings.find(words) != std::string::npos; };
  seen.jvm_keeps_frame_pointers = is_set("+PreserveFramePointer");
  seen.python_uses_malloc = is_set("PYTHONMALLOC=malloc");
}

void RunObserver::describe(Profile& profile) const {
  const Reading last = last_ ? *last_ : read();
  Circumstances seen{.is_root = geteuid() == 0,
                     .is_attach = is_attach(),
                     .tasks_ended = tasks_ended_ - first_->tasks_ended,
                     .exit_time = exit_time_,
                     .kptr_restrict = kernel_setting("kptr_restrict").value_or(0),
                     .tight_limit = tight_limit()};
  const auto share_of = [](Nanoseconds time, Nanoseconds part, Nanoseconds whole) {
    return part >= whole ? time
                         : static_cast<Nanoseconds>(to_seconds(time) * static_cast<double>(part) / to_seconds(whole));
  };
  // The profile leaves out pauses.
  const auto in_span = [&](Nanoseconds time) { return share_of(time, profile.duration, last.time - first_->time); };
  const Nanoseconds stolen = last.machine.stolen - first_->machine.stolen;
  seen.stolen = share_of(stolen, profile.facts.cpu_time, last.machine.busy - first_->machine.busy + stolen);
  seen.preempted = in_span(last.longest_delay_since(*first_));

  std::multimap<Nanoseconds, int32_t, std::greater<>> busiest;
  for (const auto& [pid, before] : first_->children)
    busiest.emplace(in_span((last_ ? last.children.at(pid) : cpu_time_of(pid)) - before), pid);
  for (const auto& [time, pid] : busiest) {
    if (time <= seen.children_cpu / 100) break;
    seen.busy_children.push_back(pid);
    seen.children_cpu += time;
  }
  find_runtimes(profile, seen);
  profile.facts.circumstances = std::make_shared<Circumstances>(std::move(seen));
}

}  // namespace prof
