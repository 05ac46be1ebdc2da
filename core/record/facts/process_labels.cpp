#include "core/record/facts/process_labels.h"

#include <fmt/format.h>

#include "core/process/title.h"
#include "core/profile/view/labels.h"

namespace prof {

void ProcessLabels::note(const Process& process, Nanoseconds time) {
  constexpr int kSlowing = 8;
  if (plan_.past) return;
  Known& known = known_[process.pid];
  if (time < known.next_look) return;
  if (known.first_look == 0) known.first_look = time;
  known.next_look = now() + std::clamp(kSlowing * (time - known.first_look), 100 * kMillisecond, 10 * kSecond);
  const auto read = [&](const char* name) {
    return read_file(fmt::format("/proc/{}/{}", process.pid, name)).value_or("");
  };
  const std::string command = read("cmdline");
  if (command.empty()) return;  // It has exited, and has left its cgroups.
  known.cgroup = cgroup_in(read("cgroup"));
  if (std::string title = plan_.hides_command ? "" : title_in(command); !title.empty()) {
    known.title = std::move(title);
    known.titled = process.name;
  }
}

void ProcessLabels::inherit(int32_t pid, int32_t parent) {
  const auto known = known_.find(parent);
  Known child{.cgroup = known == known_.end() ? "" : known->second.cgroup};
  known_[pid] = std::move(child);
}

void ProcessLabels::give_to(Profile& profile) const {
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, uint32_t> sets;
  std::vector<uint32_t> by_thread;
  for (const Thread& thread : profile.threads) {
    const auto found = known_.find(thread.pid);
    if (by_thread.push_back(kNoIndex); found == known_.end()) continue;
    const Known& known = found->second;
    const std::string_view title = known.titled == thread.process_name ? known.title : std::string_view();
    const auto [set, is_new] = sets.try_emplace({title, known.cgroup}, kNoIndex);
    if (is_new) {
      std::vector<Label> labels{{std::string(kTitleKey), std::string(title)},
                                {std::string(kCgroupKey), known.cgroup},
                                {std::string(kContainerKey), container_in(known.cgroup)}};
      std::erase_if(labels, [&](const Label& label) { return label.text.empty() || plan_.labels.contains(label.key); });
      if (!labels.empty()) set->second = append(profile.label_sets, std::move(labels));
    }
    by_thread.back() = set->second;
  }
  for (Sample& sample : profile.samples) sample.labels = by_thread[sample.thread];
}

void ProcessLabels::forget_all_but(const std::map<int32_t, Process>& running) {
  absl::erase_if(known_, [&](const auto& each) { return !running.contains(each.first); });
}

}  // namespace prof
