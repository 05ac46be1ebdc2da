#include "core/profile/transform/waits.h"

#include <cmath>
#include <map>

#include "core/base/error.h"
#include "core/profile/circumstances.h"
#include "core/profile/view/call_sites.h"

namespace prof {
namespace {

uint32_t with_leaf(Profile& profile, uint32_t stack, uint32_t location) {
  return profile.stacks.child(profile.stacks[stack].parent, location);
}

}  // namespace

Error explain_lack_of_wakers(const RunFacts& facts) {
  if (facts.event != "wall-clock" && facts.event != "off-cpu")
    return {"only a recording of waits has wakers", "record with --wall or --off-cpu, as root"};
  if (!circumstances_of(facts).is_root)
    return {"the profile has no wakers, since only root may see who ends a wait", "record again with sudo"};
  if (facts.sampler == "ptrace")
    return {"the ptrace sampler sees no wakers", "record again where perf_event is allowed"};
  return {"the profile has no wakers, which come from the tracepoint sched:sched_waking",
          "record again with this prof, where `prof doctor` says that they can be seen"};
}

bool has_waits(const Profile& profile) {
  return std::ranges::any_of(profile.functions, [](const Function& function) { return has_call_site(function.name); });
}

void tell_waits_apart(Profile& profile) {
  if (!profile.log) return;
  struct Weights {
    double runnable = 0;
    double blocked = 0;
    uint32_t runnable_row = kNoIndex;
  };
  std::vector<Weights> rows(profile.samples.size());
  for (const SampleLog::Entry& entry : profile.log->entries()) {
    if (entry.state == ThreadState::kRunnable) rows[entry.row].runnable += static_cast<double>(entry.weight);
    if (entry.state == ThreadState::kBlocked) rows[entry.row].blocked += static_cast<double>(entry.weight);
  }
  const uint32_t blocked = profile.add_label(kBlockedLabel);
  const uint32_t runnable = profile.add_label(kRunnableLabel);
  for (uint32_t row = 0; row < rows.size(); ++row) {
    Weights& weights = rows[row];
    Sample& sample = profile.samples[row];
    if (weights.runnable + weights.blocked <= 0 || profile.label_of(sample.stack) != kWaitingLabel) continue;
    sample.stack = with_leaf(profile, sample.stack, weights.blocked > 0 ? blocked : runnable);
    if (weights.blocked <= 0 || weights.runnable <= 0) continue;
    Sample part = sample;
    part.stack = with_leaf(profile, sample.stack, runnable);
    const long double share = weights.runnable / (weights.runnable + weights.blocked);
    for (size_t value = 0; value < part.values.size(); ++value)
      sample.values[value] -= part.values[value] = std::llround(share * sample.values[value]);
    weights.runnable_row = append(profile.samples, std::move(part));
  }
  for (const SampleLog::Entry& entry : profile.log->take_entries()) {
    const uint32_t other = entry.state == ThreadState::kRunnable ? rows[entry.row].runnable_row : kNoIndex;
    profile.log->add(entry, other == kNoIndex ? entry.row : other);
  }
}

void name_waits(Profile& profile) {
  if (!has_waits(profile)) return;
  tell_waits_apart(profile);
  std::map<std::tuple<std::string, uint32_t, uint32_t>, uint32_t> locations;
  for (Sample& sample : profile.samples) {
    const std::string_view label = profile.label_of(sample.stack);
    if (!has_call_site(label)) continue;
    const CallSite site = call_site_of(profile, sample.stack);
    Function function{.name = call_site_name(profile, site, label)};
    if (site.own != nullptr) function.file = profile.functions[site.own->function].file;
    const uint32_t line = site.own != nullptr ? site.own->number : 0;
    const auto [known, is_new] = locations.try_emplace({function.name, site.binary, line});
    if (is_new) {
      known->second =
          append(profile.locations, Location{site.binary, 0, {{append(profile.functions, std::move(function)), line}}});
    }
    sample.stack = with_leaf(profile, sample.stack, known->second);
  }
}

void charge_wakers(Profile& profile) {
  if (!profile.facts.has_wakers) throw explain_lack_of_wakers(profile.facts);
  std::vector<bool> is_wait;
  is_wait.reserve(profile.samples.size());
  for (const Sample& sample : profile.samples) is_wait.push_back(profile.label_of(sample.stack) == kWaitingLabel);
  profile.keep_samples(is_wait);
  tell_waits_apart(profile);
  const uint32_t unknown = profile.stacks.child(StackTable::kEmpty, profile.add_label(kUnknownWakerLabel));
  for (Sample& sample : profile.samples) {
    const bool is_preempted = profile.label_of(sample.stack) == kRunnableLabel;
    const uint32_t own =
        is_preempted ? profile.stacks.child(StackTable::kEmpty, profile.stacks[sample.stack].frame) : unknown;
    const Waker waker = sample.waker != kNoIndex ? profile.wakers[sample.waker] : Waker{own, sample.thread};
    sample = {waker.stack, std::move(sample.values), waker.thread, waker.end, Stitch::kNone, sample.labels};
  }
  profile.wakers.clear();
  profile.log.reset();  // A thread may end many waits that were under way at once.
  profile.spans.clear();
  profile.facts.has_wakers = false;
  profile.is_excerpt = true;
}

}  // namespace prof
