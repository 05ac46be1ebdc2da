#include "formats/report/thread_list.h"

#include <fmt/format.h>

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

std::string text_of(const Json& thread) {
  const auto text = [](const Json& object, const char* key) { return object.at(key).get<std::string>(); };
  std::string lines =
      fmt::format("thread {} \"{}\" of {} ({}): {}\n", thread.at("tid").get<int>(), text(thread, "name"),
                  text(thread, "process"), thread.at("pid").get<int>(), text(thread, "state"));
  size_t number = 0;
  for (const Json& frame : thread.at("frames")) {
    lines += fmt::format("  #{:<3} {}", number++, text(frame, "name"));
    if (frame.at("line") != 0)
      lines += fmt::format("  at {}:{}", text(frame, "file"), frame.at("line").get<uint32_t>());
    if (!text(frame, "module").empty()) lines += frame.at("inlined") ? "  (inlined)" : "  in " + text(frame, "module");
    if (frame.at("name") == kIncompleteLabel) lines += "  " + text(thread, "walk");
    lines += '\n';
  }
  return lines;
}

}  // namespace

std::string list_threads_of(const Profile& profile, const std::map<int32_t, char>& states, bool is_json) {
  std::map<std::pair<int32_t, int32_t>, Json> by_id;
  for (const Sample& sample : profile.samples) {
    const Thread& thread = profile.threads[sample.thread];
    by_id[{thread.pid, thread.tid}] = {{"pid", thread.pid},
                                       {"tid", thread.tid},
                                       {"process", thread.process_name},
                                       {"name", thread.name},
                                       {"state", state_text(states.at(thread.tid))},
                                       {"walk", name_of(sample.end)},
                                       {"frames", frames_of(profile, sample)}};
  }
  Json threads = Json::array();
  std::string text;
  for (auto& [id, thread] : by_id) {
    if (!is_json) text += (text.empty() ? "" : "\n") + text_of(thread);
    threads.push_back(std::move(thread));
  }
  return is_json ? Json{{"threads", std::move(threads)}}.dump(2) + '\n' : text;
}

}  // namespace prof
