#include "core/profile/view/tracks.h"

#include <map>

#include "core/profile/view/labels.h"

namespace prof {
namespace {

/// In the order of their last samples, where that is known.
std::vector<const Thread*> in_order(const Profile& profile) {
  std::vector<Nanoseconds> last_seen(profile.threads.size());
  for (size_t index = 0; profile.log && index < profile.log->entries().size(); ++index) {
    const SampleLog::Entry& entry = profile.log->entries()[index];
    Nanoseconds& time = last_seen[profile.samples[entry.row].thread];
    // A wait may be booked after the thread has got another name.
    time = std::max(time, entry.time - (is_wait(entry.state) ? entry.weight : 0));
  }
  std::vector<const Thread*> threads;
  threads.reserve(profile.threads.size());
  for (const Thread& thread : profile.threads) threads.push_back(&thread);
  std::ranges::stable_sort(threads, {}, [&](const Thread* thread) {
    return last_seen[static_cast<size_t>(thread - profile.threads.data())];
  });
  return threads;
}

}  // namespace

Tracks::Tracks(const Profile& profile) {
  constexpr size_t kMostPrograms = 4;
  std::map<int32_t, std::vector<std::string_view>> programs;
  std::map<std::pair<int32_t, int32_t>, uint32_t> places;
  std::map<std::pair<int32_t, int32_t>, const Thread*> latest;
  const std::vector<std::string_view> titles = process_titles(profile);
  for (const Thread* thread : in_order(profile)) {
    const std::string_view title = titles[static_cast<size_t>(thread - profile.threads.data())];
    places[{thread->pid, thread->tid}];
    // A runtime forgets a thread's name just before it exits.
    const Thread*& known = latest[{thread->pid, thread->tid}];
    if (known == nullptr || known->full_name.empty() || !thread->full_name.empty()) known = thread;
    std::vector<std::string_view>& names = programs[thread->pid];
    // What no thread has is under the name of the process at its end, which is no further program.
    if ((thread->tid == 0 && !names.empty()) || std::ranges::count(names, title) > 0) continue;
    if (names.size() == kMostPrograms) names.erase(names.begin() + 1);
    names.push_back(title);
  }
  for (auto& [ids, place] : places) {
    place = append(all, Track{ids.first, ids.second, "", latest[ids]->best_name()});
    for (const std::string_view name : programs[ids.first])
      (all.back().process += all.back().process.empty() ? "" : " \u2192 ") += name;
  }
  for (const Thread& thread : profile.threads) of_thread.push_back(places[{thread.pid, thread.tid}]);
  if (!profile.log) return;
  for (const SampleLog::Entry& entry : profile.log->entries())
    all[of_thread[profile.samples[entry.row].thread]].entries.push_back(entry);
  for (Track& track : all) std::ranges::stable_sort(track.entries, {}, &SampleLog::Entry::time);
}

bool weighs_time(const Profile& profile) { return profile.period_type.unit.ends_with("seconds"); }

EntryValues::EntryValues(const Profile& profile, size_t value)
    : is_count_(profile.value_types[value].name == "samples"), factors_(profile.samples.size()) {
  if (!profile.log) return;
  for (const SampleLog::Entry& entry : profile.log->entries()) factors_[entry.row] += measure_of(entry);
  for (size_t row = 0; row < factors_.size(); ++row)
    factors_[row] = factors_[row] > 0 ? static_cast<double>(profile.samples[row].values[value]) / factors_[row] : 0;
}

}  // namespace prof
