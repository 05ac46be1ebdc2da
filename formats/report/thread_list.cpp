#include "formats/report/thread_list.h"

#include <fmt/format.h>

#include <set>

#include "core/base/text.h"
#include "formats/report/report_parts.h"

namespace prof {
namespace {

std::string_view state_text(char state) {
  switch (state) {
    case 'R': return "running";
    case 'D': return "uninterruptible";
    case 'T': return "stopped";
    case 't': return "traced";
    case 'Z': return "exited";
    default: return "sleeping";
  }
}

Json frames_of(const Profile& profile, const Sample& sample) {
  Json frames = Json::array();
  for (const uint32_t index : profile.locations_of(sample)) {
    const Location& location = profile.locations[index];
    for (const Line& line : location.lines) {
      const Function& function = profile.functions[line.function];
      frames.push_back({{"name", function.name},
                        {"module", base_name(profile.path_of(location))},
                        {"address", location.address},
                        {"file", function.file},
                        {"line", line.number},
                        {"inlined", &line != &location.lines.back()}});
    }
  }
  return frames;
}

using Threads = std::map<int32_t, Json>;  ///< By tid.

std::string field_of(const Json& object, const char* key) { return object.at(key).get<std::string>(); }

/// The words in memory only look like a mutex or a thread, so the stack has to agree where it has names.
Json blocker_of(const ThreadFacts& facts, const Json& frames) {
  if (!facts.blocker) return {};
  const Blocker& blocker = *facts.blocker;
  const auto is_its_call = [&](const Json& frame) {
    const std::string name = field_of(frame, "name");
    return (name.find("pthread_") != std::string::npos || name.find("mtx_") != std::string::npos) &&
           name.find(blocker.mutex != 0 ? "lock" : "join") != std::string::npos;
  };
  const bool is_named = !frames.empty() && field_of(frames.front(), "name").find("+0x") == std::string::npos;
  if (std::ranges::none_of(frames, is_its_call) && (is_named || !blocker.is_in_process || blocker.mutex == 0))
    return {};
  return {{"kind", blocker.mutex != 0 ? "mutex" : "join"},
          {"address", blocker.mutex},
          {"tid", blocker.tid},
          {"in_process", blocker.is_in_process}};
}

/// Each is a list of tids, in which every thread waits for the next and the last for the first.
std::vector<std::vector<int32_t>> find_deadlocks(const Threads& threads, const FactsByTid& facts) {
  const auto next_of = [&](int32_t tid) {
    const ThreadFacts& own = facts.at(tid);
    const bool is_stuck = own.is_steady && own.blocker && own.blocker->is_in_process && !own.blocker->has_timeout &&
                          !threads.at(tid).at("waits_for").is_null();
    return is_stuck && threads.contains(own.blocker->tid) ? own.blocker->tid : 0;
  };
  std::vector<std::vector<int32_t>> cycles;
  std::set<int32_t> seen;
  for (const auto& [first, thread] : threads) {
    std::vector<int32_t> path;
    int32_t tid = first;
    for (; tid != 0 && seen.insert(tid).second; tid = next_of(tid)) path.push_back(tid);
    if (const auto start = std::ranges::find(path, tid); start != path.end()) cycles.emplace_back(start, path.end());
  }
  return cycles;
}

std::string title_of_thread(const Json& thread) {
  return fmt::format("thread {} \"{}\"", thread.at("tid").get<int>(), field_of(thread, "full_name"));
}

/// Empty if it is not known whom it waits for.
std::string wait_text(const Json& thread, const Threads& threads) {
  const Json& blocker = thread.at("waits_for");
  if (blocker.is_null()) return "";
  const auto tid = blocker.at("tid").get<int32_t>();
  const std::string other = tid == thread.at("tid") ? "itself"
                            : blocker.at("in_process") && threads.contains(tid)
                                ? title_of_thread(threads.at(tid))
                                : fmt::format("thread {}, which has exited or is of another process", tid);
  if (blocker.at("kind") == "join") return fmt::format("waits for {} to exit", other);
  return fmt::format("waits for the mutex at {:#x}, held by {}", blocker.at("address").get<uint64_t>(), other);
}

std::string stack_text(const Json& thread) {
  std::string lines;
  size_t number = 0;
  for (const Json& frame : thread.at("frames")) {
    lines += fmt::format("  #{:<3} {}", number++, field_of(frame, "name"));
    if (frame.at("line") != 0)
      lines += fmt::format("  at {}:{}", field_of(frame, "file"), frame.at("line").get<uint32_t>());
    if (!field_of(frame, "module").empty())
      lines += frame.at("inlined") ? "  (inlined)" : "  in " + field_of(frame, "module");
    if (frame.at("name") == kIncompleteLabel) lines += "  " + field_of(thread, "walk");
    lines += '\n';
  }
  return lines;
}

std::string group_text(const std::vector<const Json*>& group) {
  constexpr size_t kWidth = 116;
  const Json& first = *group.front();
  const std::string owner = fmt::format(" of {} ({}): {}\n", field_of(first, "process"), first.at("pid").get<int>(),
                                        field_of(first, "state"));
  if (group.size() == 1) return title_of_thread(first) + owner;
  std::string text = fmt::format("{} threads{}", group.size(), owner);
  std::string line = " ";
  for (const Json* thread : group) {
    const std::string item = fmt::format(" {} \"{}\"", thread->at("tid").get<int>(), field_of(*thread, "full_name"));
    if (line.size() > 1 && line.size() + item.size() > kWidth) text += std::exchange(line, " ") + '\n';
    line += item + (thread == group.back() ? "" : ",");
  }
  return text + line + '\n';
}

std::string text_of(const Threads& threads, const std::vector<std::vector<int32_t>>& deadlocks) {
  std::string text;
  for (const std::vector<int32_t>& cycle : deadlocks) {
    text += fmt::format("deadlock of {} thread{}:\n", cycle.size(), cycle.size() == 1 ? "" : "s");
    for (const int32_t tid : cycle)
      text += fmt::format("  {} {}\n", title_of_thread(threads.at(tid)), wait_text(threads.at(tid), threads));
    text += '\n';
  }
  // The key's last part is what they have to show.
  std::map<std::tuple<int32_t, std::string, std::string>, std::vector<const Json*>> groups;
  for (const auto& [tid, thread] : threads) {
    const std::string wait = wait_text(thread, threads);
    groups[{thread.at("pid").get<int32_t>(), field_of(thread, "state"),
            (wait.empty() ? "" : "  " + wait + '\n') + stack_text(thread)}]
        .push_back(&thread);
  }
  std::map<std::pair<int32_t, int32_t>, std::string> by_id;
  for (const auto& [key, group] : groups)
    by_id[{std::get<0>(key), group.front()->at("tid").get<int32_t>()}] = group_text(group) + std::get<2>(key);
  for (const auto& [id, part] : by_id) text += part + (id == by_id.rbegin()->first ? "" : "\n");
  return text;
}

}  // namespace

std::string list_threads_of(const Profile& profile, const FactsByTid& facts, bool is_json) {
  Threads threads;
  std::set<std::pair<int32_t, int32_t>> order;
  for (const Sample& sample : profile.samples) {
    const Thread& thread = profile.threads[sample.thread];
    const Json frames = frames_of(profile, sample);
    order.emplace(thread.pid, thread.tid);
    threads[thread.tid] = {{"pid", thread.pid},
                           {"tid", thread.tid},
                           {"process", thread.process_name},
                           {"name", thread.name},
                           {"full_name", thread.best_name()},
                           {"state", state_text(facts.at(thread.tid).state)},
                           {"walk", name_of(sample.end)},
                           {"frames", frames},
                           {"waits_for", blocker_of(facts.at(thread.tid), frames)}};
  }
  const std::vector<std::vector<int32_t>> deadlocks = find_deadlocks(threads, facts);
  if (!is_json) return text_of(threads, deadlocks);
  Json list = Json::array();
  for (const auto& [pid, tid] : order) list.push_back(std::move(threads[tid]));
  return Json{{"threads", std::move(list)}, {"deadlocks", deadlocks}}.dump(2) + '\n';
}

}  // namespace prof
