#include "core/profile/view/labels.h"

#include <algorithm>
#include <set>

namespace prof {
namespace {

std::string value_in(const std::vector<Label>& set, std::string_view key) {
  const auto found = std::ranges::find(set, key, &Label::key);
  return found == set.end() ? "" : !found->text.empty() ? found->text : std::to_string(found->number);
}

}  // namespace

std::vector<std::string> label_values(const Profile& profile, std::string_view key) {
  const auto of_run = profile.facts.labels.find(std::string(key));
  std::vector<std::string> values;
  values.reserve(profile.samples.size());
  for (const Sample& sample : profile.samples) {
    const Thread& thread = profile.threads[sample.thread];
    values.push_back(of_run != profile.facts.labels.end() ? of_run->second
                     : key == "pid"                       ? std::to_string(thread.pid)
                     : key == "tid"                       ? std::to_string(thread.tid)
                     : key == "process"                   ? thread.process_name
                     : key == "thread"                    ? thread.name
                     : sample.labels != kNoIndex          ? value_in(profile.label_sets[sample.labels], key)
                                                          : "");
  }
  return values;
}

std::vector<std::string> label_keys(const Profile& profile) {
  std::set<std::string> keys;
  for (const auto& [key, value] : profile.facts.labels) keys.insert(key);
  for (const std::vector<Label>& set : profile.label_sets) {
    for (const Label& label : set) keys.insert(label.key);
  }
  return {keys.begin(), keys.end()};
}

std::vector<std::string_view> process_titles(const Profile& profile) {
  std::vector<std::string_view> titles;
  titles.reserve(profile.threads.size());
  for (const Thread& thread : profile.threads) titles.emplace_back(thread.process_name);
  for (const Sample& sample : profile.samples) {
    if (sample.labels == kNoIndex) continue;
    const std::vector<Label>& set = profile.label_sets[sample.labels];
    if (const auto title = std::ranges::find(set, kTitleKey, &Label::key); title != set.end() && !title->text.empty())
      titles[sample.thread] = title->text;
  }
  return titles;
}

}  // namespace prof
