#include "formats/summary/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/base/text.h"
#include "core/profile/view/display_text.h"
#include "formats/summary/advice.h"
#include "formats/summary/heap_summary.h"
#include "formats/summary/run_remarks.h"

namespace prof {
namespace {

constexpr double kWorthMentioning = 0.5;

}  // namespace

std::string headline(const Profile& profile, const Quality& quality) {
  std::string line = fmt::format("{:.2f} s", to_seconds(profile.duration));
  if (profile.facts.cpu_time > 0) line = fmt::format("{:.2f} s of CPU in {}", to_seconds(profile.facts.cpu_time), line);
  line += fmt::format(", {} sample{}", with_separators(quality.walked), quality.walked == 1 ? "" : "s");
  if (!profile.facts.event.empty() && profile.period_type.name != "cpu" && !profile.facts.heap)
    line += " of " + profile.facts.event;
  if (quality.walked == 0) return line;
  line += fmt::format(": {} whole", percent_text(quality.whole, quality.walked));
  if (const int64_t stitched = quality.stitched_live + quality.stitched_history; stitched > 0) {
    line += fmt::format(" ({} stitched)", percent_text(stitched, quality.walked));
  }
  return line + fmt::format(", {} named, {} lost", percent_text(quality.named_frames, quality.frames),
                            with_separators(quality.lost));
}

std::vector<std::string> remarks(const Profile& profile, const Quality& quality) {
  std::vector<std::string> lines = run_remarks(profile, quality);
  const auto mention = [&](int64_t part, int64_t whole, const std::string& what, const Advice& advice) {
    if (percent(part, whole) <= kWorthMentioning) return;
    lines.push_back(fmt::format("{} {}: {}", percent_text(part, whole), what, advice.text()));
  };
  const int64_t all = quality.walked + quality.lost + quality.unsampled;
  if (const int64_t generated = quality.named_jit_frames + quality.unnamed_jit_frames; generated > 0) {
    lines.push_back(fmt::format("JIT frames: {} named, {} unnamed ({} named)",
                                with_separators(quality.named_jit_frames), with_separators(quality.unnamed_jit_frames),
                                percent_text(quality.named_jit_frames, generated)));
  }
  if (const std::optional<HeapFacts>& heap = profile.facts.heap) {
    if (heap->interval > 1 && quality.walked > 0) {
      lines.push_back(fmt::format(
          "these are estimates, \u00b1 one standard error, from a sample every {}; --interval 1 counts exactly",
          bytes_text(heap->interval)));
    }
    if (heap->lost_frees > 0) {
      lines.push_back(
          fmt::format("{} frees were lost, so the peak may be too high, and {} that may have been freed is not counted "
                      "as live; raise --interval",
                      with_separators(heap->lost_frees), bytes_text(heap->doubted_bytes)));
    }
  }
  lines.insert(lines.end(), profile.facts.hints.begin(), profile.facts.hints.end());
  for (const Quality::WalkGap& gap : quality.walk_gaps) {
    mention(gap.samples, quality.walked, "stopped in " + gap.module, advice_for(gap, profile, quality));
  }
  for (const Quality::NameGap& gap : quality.name_gaps) {
    if (gap.module == kUnknownMappingLabel && !profile.facts.hints.empty()) continue;
    mention(gap.frames, quality.frames, "of frames are unnamed in " + gap.module, advice_for(gap, profile));
  }
  mention(quality.lost, all, "was lost", advice_for_lost(profile.facts));
  // Every task leaves a sample or so uncovered.
  if (quality.unsampled > (quality.walked > 0 ? 2 : 10))
    mention(quality.unsampled, all, "is unsampled", advice_for_unsampled(quality.unsampled, profile.facts));
  return lines;
}

std::string title_of(const Profile& profile) {
  const RunFacts& facts = profile.facts;
  if (!facts.scope.empty()) return printable(facts.scope);
  if (!facts.command.empty()) return printable(fmt::format("{}", fmt::join(facts.command, " ")));
  if (facts.pids.size() != 1)
    return profile.source.empty() ? fmt::format("{} processes", facts.pids.size()) : printable(profile.source);
  const auto thread = std::ranges::find(profile.threads, facts.pids.front(), &Thread::pid);
  return fmt::format("{} ({})", thread == profile.threads.end() ? "process" : thread->process_name, facts.pids.front());
}

std::vector<std::string> summary_lines(const Profile& profile, std::string_view value) {
  if (profile.facts.event.empty() || profile.is_excerpt) {
    const size_t index = profile.value_index(value);
    const ValueType& type = profile.value_types[index];
    return {fmt::format("{}: {}{}", type.name, amount_text(total_of(profile, index), type),
                        profile.is_excerpt ? " in the stacks that pass the filters" : "")};
  }
  const Quality quality = quality_of(profile);
  std::vector<std::string> lines{headline(profile, quality)};
  for (HeapFigure& figure : heap_figures(profile)) lines.push_back(std::move(figure.total));
  for (std::string& remark : remarks(profile, quality)) lines.push_back(std::move(remark));
  return lines;
}

}  // namespace prof
