#include "cli/terminal/closing.h"

#include <fmt/format.h>

#include "core/profile/view/display_text.h"
#include "formats/summary/heap_summary.h"
#include "formats/summary/summary.h"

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
  for (const FunctionCost& cost : hottest_functions(profile, kShown)) {
    const bool names_module = cost.module.empty() || cost.name.starts_with(cost.module + '+');
    console.detail(fmt::format("{:>6}  {}{}", percent_text(cost.self, total), fitted_name(cost.name, kLongestName),
                               names_module ? "" : "  in " + cost.module));
  }
}

void show_summary(const Profile& profile, const std::string& files, Console& console) {
  const Quality quality = quality_of(profile);
  console.say(headline(profile, quality));
  if (!profile.facts.heap) {
    show_hottest(profile, console);
  } else if (quality.walked > 0) {
    for (const HeapFigure& figure : heap_figures(profile)) {
      console.say(figure.total);
      for (const std::string& site : figure.sites) console.detail(site);
    }
  }
  for (const std::string& remark : remarks(profile, quality)) console.say(remark);
  console.say("wrote " + files + (files == kDefaultProfile ? "; see it with `prof report`" : ""));
}

}  // namespace

void summarise(Occasion occasion, const Profile& profile, const Outputs::Outcome& outcome, bool is_of_series,
               Console& console) {
  console.clear_status();
  if (const std::string files = list_of(outcome.written); !files.empty() && !console.is_quiet()) {
    if (occasion == Occasion::kSnapshot) {
      console.say(
          fmt::format("{} live; wrote {}", bytes_text(total_of(profile, profile.value_index("inuse_space"))), files));
    } else if (is_of_series) {
      console.say(fmt::format("{}; wrote {}", headline(profile, quality_of(profile)), files));
    } else {
      show_summary(profile, files, console);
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
