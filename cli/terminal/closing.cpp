#include "cli/terminal/closing.h"

#include <fmt/format.h>

#include "core/profile/view/display_text.h"
#include "core/profile/view/libraries.h"
#include "formats/summary/heap_summary.h"
#include "formats/summary/summary.h"
#include "jit/runtimes/frame_roles.h"

namespace prof {
namespace {

std::string list_of(const std::vector<std::string>& paths) {
  std::string files;
  for (const std::string& path : paths) files += (files.empty() ? "" : ", ") + (path == "-" ? "standard output" : path);
  return files;
}

void show_hottest(const Profile& profile, Console& console) {
  constexpr size_t kShown = 3;
  constexpr size_t kLongestName = 90;
  const int64_t total = total_of(profile, profile.value_index({}));
  const std::optional<Profile> charged = for_ranking(profile);
  const Profile& ranked = charged ? *charged : profile;
  for (const FunctionCost& cost : hottest_functions(ranked, kShown)) {
    const bool names_module = cost.module.empty() || cost.name.starts_with(cost.module + '+');
    const auto shown = [&](const std::string& name) { return fitted_name(short_name_in(ranked, name), kLongestName); };
    const std::optional<UsersCaller> caller = users_caller_of(ranked, cost.name);
    console.detail(fmt::format(
        "{:>6}  {}{}{}", percent_text(cost.self, total), shown(cost.name), names_module ? "" : "  in " + cost.module,
        caller ? fmt::format(", {}from {}", caller->is_only ? "" : "most often ", shown(caller->name)) : ""));
  }
}

void show_summary(const Profile& profile, const Quality& quality, const std::string& files, Console& console) {
  console.say(headline(profile, quality));
  if (!profile.facts.heap && std::ranges::count(profile.value_types, "touched_space", &ValueType::name) == 0) {
    show_hottest(profile, console);
  } else if (quality.walked > 0) {
    const std::optional<Profile> charged = for_ranking(profile);
    for (const HeapFigure& figure : heap_figures(charged ? *charged : profile)) {
      console.say(figure.total);
      for (const std::string& site : figure.sites) console.detail(site);
    }
  }
  for (const std::string& remark : remarks(profile, quality)) console.say(remark);
  if (const std::string& sampler = profile.facts.sampler; !sampler.empty()) console.say("sampled by " + sampler);
  console.say("wrote " + files + (files == kDefaultProfile ? "; see it with `prof report`" : ""));
}

}  // namespace

void summarise(Occasion occasion, const Profile& profile, const Outputs::Outcome& outcome, bool is_of_series,
               Console& console) {
  console.clear_status();
  if (const std::string files = list_of(outcome.written); !files.empty() && !console.is_quiet()) {
    if ((is_of_series || occasion == Occasion::kSnapshot) && profile.facts.heap) {
      console.say(
          fmt::format("{} live; wrote {}", bytes_text(total_of(profile, profile.value_index("inuse_space"))), files));
    } else if (is_of_series || occasion == Occasion::kSnapshot) {
      console.say(fmt::format("{}; wrote {}", headline(profile, quality_of(profile)), files));
    } else if (outcome.digest) {
      show_summary(outcome.digest->leaves, outcome.digest->quality, files, console);
    } else {
      show_summary(profile, quality_of(profile), files, console);
    }
  }
  for (const std::string& failure : outcome.failures) console.error(failure);
}

bool announce(const Outputs::Outcome& outcome, Console& console) {
  for (const std::string& path : outcome.written) {
    if (path != "-") console.say("wrote " + path);
  }
  for (const std::string& failure : outcome.failures) console.error(failure);
  return outcome.failures.empty();
}

}  // namespace prof
