#include "cli/terminal/closing.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

#include "core/profile/view/display_text.h"
#include "formats/pprof/facts_json.h"
#include "formats/pprof/pprof.h"
#include "formats/summary/heap_summary.h"
#include "formats/summary/summary.h"

namespace prof {
namespace {

/// A recording may not be repeatable, so it is not given up because its destination has failed.
std::optional<std::string> save_in_temporary_folder(const Profile& profile) {
  constexpr std::string_view kExtension = ".pb.gz";
  const char* folder = std::getenv("TMPDIR");
  std::string path = fmt::format("{}/prof-XXXXXX{}", folder != nullptr ? folder : "/tmp", kExtension);
  Descriptor file(mkstemps(path.data(), kExtension.size()));
  if (!file) return std::nullopt;
  if (write_all(file.get(), write_pprof(profile)) && file.close()) return path;
  unlink(path.c_str());
  return std::nullopt;
}

std::string list_of(const std::vector<std::string>& paths) {
  std::string files;
  for (const std::string& path : paths) files += (files.empty() ? "" : ", ") + (path == "-" ? "standard output" : path);
  return files;
}

void show_hottest(const Profile& profile, const std::vector<FunctionCost>& hottest, Console& console) {
  constexpr size_t kShown = 3;
  constexpr size_t kLongestName = 90;
  const int64_t total = total_of(profile, profile.value_index({}));
  for (const FunctionCost& cost : std::span(hottest).first(std::min(hottest.size(), kShown))) {
    const bool names_module = cost.module.empty() || cost.name.starts_with(cost.module + '+');
    console.detail(fmt::format("{:>6}  {}{}", percent_text(cost.self, total), fitted_name(cost.name, kLongestName),
                               names_module ? "" : "  in " + cost.module));
  }
}

void summarise(const Profile& profile, const Quality& quality, const std::vector<FunctionCost>& hottest,
               const std::vector<std::string>& written, Console& console) {
  console.say(headline(profile, quality));
  if (!profile.facts.heap) {
    show_hottest(profile, hottest, console);
  } else if (quality.walked > 0) {
    for (const HeapFigure& figure : heap_figures(profile)) {
      console.say(figure.total);
      for (const std::string& site : figure.sites) console.detail(site);
    }
  }
  for (const std::string& remark : remarks(profile, quality)) console.say(remark);
  const std::string files = list_of(written);
  console.say("wrote " + files + (files == kDefaultProfile ? "; see it with `prof report`" : ""));
}

std::vector<FunctionCost> hottest_of(const Profile& profile) {
  constexpr size_t kHottest = 10;
  std::vector<FunctionCost> hottest = function_costs(profile, profile.value_index({}), true);
  std::erase_if(hottest, [](const FunctionCost& cost) { return cost.self == 0; });
  hottest.resize(std::min(hottest.size(), kHottest));
  return hottest;
}

/// Writes the statistics, calls `tell` if any file was written, and shows what has failed.
void conclude(const Profile& profile, Outputs::Outcome& outcome, OutputFile* stats, Console& console,
              const std::function<void(const Quality&)>& tell) {
  const Quality quality = quality_of(profile);
  try {
    if (stats != nullptr) stats->write(write_stats(profile, quality, hottest_of(profile), outcome.written));
  } catch (const Error& error) {
    outcome.failures.emplace_back(error.what());
  }
  if (!outcome.written.empty()) tell(quality);
  for (const std::string& failure : outcome.failures) console.error(failure);
}

}  // namespace

void rescue(const Profile& profile, Outputs::Outcome& outcome) {
  if (const auto saved = save_in_temporary_folder(profile))
    outcome.failures.back() += fmt::format(" (the profile is saved in {})", *saved);
}

Outputs::Outcome deliver(const Profile& profile, Outputs& outputs, OutputFile* stats, Console& console) {
  console.clear_status();
  Outputs::Outcome outcome = outputs.write(profile);
  if (outcome.written.empty()) rescue(profile, outcome);
  conclude(profile, outcome, stats, console,
           [&](const Quality& quality) { summarise(profile, quality, hottest_of(profile), outcome.written, console); });
  return outcome;
}

bool announce_period(const Profile& profile, Outputs::Outcome outcome, OutputFile* stats, Console& console) {
  conclude(profile, outcome, stats, console, [&](const Quality& quality) {
    console.say(fmt::format("{}; wrote {}", headline(profile, quality), list_of(outcome.written)));
  });
  return outcome.failures.empty();
}

bool deliver_beside(const Profile& profile, const Outputs& outputs, const std::string& tag, Console& console) {
  try {
    Outputs beside = outputs.tagged(tag);
    return deliver(profile, beside, nullptr, console).failures.empty();
  } catch (const Error& error) {
    console.error(error.what());
    return false;
  }
}

bool deliver_snapshot(const Profile& profile, const Outputs& outputs, Console& console) {
  Outputs::Outcome outcome;
  try {
    outcome = outputs.tagged(std::to_string(profile.facts.heap->snapshot)).write(profile);
  } catch (const Error& error) {
    outcome.failures.emplace_back(error.what());
  }
  if (!outcome.written.empty()) {
    console.say(fmt::format("{} live; wrote {}", bytes_text(total_of(profile, profile.value_index("inuse_space"))),
                            list_of(outcome.written)));
  }
  for (const std::string& failure : outcome.failures) console.error(failure);
  return outcome.failures.empty();
}

}  // namespace prof
