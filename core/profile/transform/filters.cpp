#include "core/profile/transform/filters.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "core/profile/transform/hide_frames.h"
#include "core/profile/transform/rewrite.h"
#include "core/profile/transform/spans.h"
#include "core/profile/transform/waits.h"
#include "core/profile/view/call_tree.h"
#include "core/profile/view/labels.h"
#include "core/profile/view/libraries.h"

namespace prof {
namespace {

void choose_by_labels(const Filters& filters, const Profile& profile, std::vector<bool>& is_kept, Warnings& warnings) {
  for (auto first = filters.labels.begin(); first != filters.labels.end();) {
    const auto wanted = std::ranges::subrange(first, filters.labels.upper_bound(first->first));
    const std::vector<std::string> values = label_values(profile, first->first);
    if (!values.empty() && std::ranges::all_of(values, &std::string::empty)) {
      const std::vector<std::string> keys = label_keys(profile);
      warnings.add(fmt::format("no sample has the label '{}'; the profile has {}", printable(first->first),
                               keys.empty() ? "none" : fmt::format("{}", fmt::join(keys, ", "))));
    }
    for (size_t index = 0; index < values.size(); ++index)
      is_kept[index] = is_kept[index] &&
                       std::ranges::any_of(wanted, [&](const auto& label) { return label.second == values[index]; });
    first = wanted.end();
  }
}

void choose_samples(const Filters& filters, Profile& profile, Warnings& warnings, Warnings& absences) {
  std::vector<bool> is_kept;
  std::vector<bool> thread_is_kept;
  const std::vector<std::string_view> titles = process_titles(profile);
  for (const Thread& thread : profile.threads) {
    const std::string_view title = titles[thread_is_kept.size()];
    const auto is_named = [&](const Pattern& pattern) {
      const std::optional<int32_t> tid = parse_integer<int32_t>(pattern.text());
      return tid ? tid == thread.tid
                 : pattern.is_found_in(thread.name) || pattern.is_found_in(thread.best_name()) ||
                       (title != thread.process_name && pattern.is_found_in(title));
    };
    thread_is_kept.push_back((filters.pids.empty() || std::ranges::count(filters.pids, thread.pid) > 0) &&
                             (filters.threads.empty() || std::ranges::any_of(filters.threads, is_named)));
  }
  is_kept.reserve(profile.samples.size());
  for (const Sample& sample : profile.samples) is_kept.push_back(thread_is_kept[sample.thread]);
  choose_by_labels(filters, profile, is_kept, warnings);
  for (const auto& [patterns, wanted] : {std::pair(&filters.focus, true), std::pair(&filters.ignore, false)}) {
    for (const Pattern& pattern : *patterns) {
      const std::vector<bool> matches = pattern.match_samples(profile);
      if (!wanted && !matches.empty() && std::ranges::count(matches, true) == 0)
        absences.add(fmt::format("--ignore '{}' matches nothing; check its spelling", pattern.text()));
      for (size_t index = 0; index < matches.size(); ++index)
        is_kept[index] = is_kept[index] && matches[index] == wanted;
    }
  }
  profile.is_excerpt |= profile.keep_samples(is_kept);
}

/// "ssl", "libssl", "libssl.so" and the whole path all stand for /usr/lib/libssl.so.3.
bool is_library(std::string_view path, const std::string& name) {
  const std::string_view file = base_name(path);
  return path == name || file == '[' + name + ']' ||
         std::ranges::any_of(std::array{name, "lib" + name}, [&](const std::string& start) {
           return file.starts_with(start) &&
                  (file.size() == start.size() || file[start.size()] == '.' || file[start.size()] == '-');
         });
}

void hide_libraries(const std::vector<std::string>& names, Profile& profile, Warnings& warnings) {
  std::vector<bool> is_hidden(profile.binaries.size());
  for (const std::string& name : names) {
    bool is_present = false;
    for (size_t binary = 0; binary < is_hidden.size(); ++binary) {
      if (is_library(profile.binaries[binary].path, name)) is_present = is_hidden[binary] = true;
    }
    if (!is_present)
      warnings.add(
          fmt::format("--hide-lib '{}' names no module of the profile; `prof report --by module` lists them", name));
  }
  hide_frames(profile, [&](const Location& location, const Function& /*function*/) {
    return location.binary != kNoIndex && is_hidden[location.binary];
  });
}

void hide_functions(const Filters& filters, Profile& profile, Warnings& warnings) {
  const Spellings spellings = filters.hidden.empty() ? Spellings{} : spellings_of(profile);
  for (const Pattern& given : filters.hidden) {
    const Pattern pattern = given.in_either(spellings);
    if (!hide_frames(profile, [&](const Location& /*location*/, const Function& function) {
          return pattern.is_found_in(function.name);
        }))
      warnings.add(fmt::format("--hide '{}' matches nothing; check its spelling", given.text()));
  }
  if (!filters.hides_standard_library) return;
  hide_frames(profile, [&](const Location& location, const Function& function) {
    return is_standard_library(function, profile.path_of(location));
  });
}

/// Of a cycle of `names` that repeats, the first turn stays.
std::vector<bool> without_repeats(const std::vector<uint32_t>& names) {
  constexpr size_t kLongestCycle = 8;
  std::vector<size_t> kept;
  for (size_t index = 0; index < names.size(); ++index) {
    kept.push_back(index);
    for (size_t length = 1; length <= kLongestCycle && 2 * length <= kept.size(); ++length) {
      const auto turns = std::span(kept).last(2 * length);
      if (!std::ranges::equal(turns.first(length), turns.last(length),
                              [&](size_t a, size_t b) { return names[a] == names[b]; }))
        continue;
      kept.resize(kept.size() - length);
      break;
    }
  }
  std::vector<bool> is_kept(names.size());
  for (const size_t index : kept) is_kept[index] = true;
  return is_kept;
}

// A compiler inlines some levels of a recursion into others, so a location may lose only some of its lines.
void collapse_recursion(Profile& profile) {
  const FrameTable table(profile, {.by_name_alone = true});
  std::map<std::pair<uint32_t, std::vector<bool>>, uint32_t> shortened;
  std::vector<Location> added;
  rewrite_stacks(profile, [&](std::vector<uint32_t>& locations) {
    std::vector<uint32_t> names;
    for (const uint32_t location : locations)
      names.insert(names.end(), table.frames_of(location).rbegin(), table.frames_of(location).rend());
    const std::vector<bool> line_is_kept = without_repeats(names);
    auto next = line_is_kept.begin();
    for (uint32_t& location : locations) {
      const std::vector<bool> lines(next, next + std::ssize(profile.locations[location].lines));
      next += std::ssize(lines);
      const auto count = std::count(lines.begin(), lines.end(), true);
      if (count == 0) location = kNoIndex;
      if (count == 0 || count == std::ssize(lines)) continue;
      const auto [known, is_new] = shortened.try_emplace({location, lines}, profile.locations.size() + added.size());
      size_t line = 0;
      if (is_new)
        std::erase_if(added.emplace_back(profile.locations[location]).lines,
                      [&](const Line& /*line*/) { return !lines[line++]; });
      location = known->second;
    }
  });
  profile.locations.insert(profile.locations.end(), added.begin(), added.end());
}

}  // namespace

void Filters::apply_to(Profile& profile, Warnings& warnings, Warnings& absences) const {
  const bool had_samples = !profile.samples.empty();
  if (!during.empty()) keep_during(profile, during, warnings);
  choose_samples(*this, profile, warnings, absences);
  if (charges_wakers) charge_wakers(profile);
  if (had_samples && profile.samples.empty()) warnings.add("no sample passes the filters");
  if (!hidden_libraries.empty()) hide_libraries(hidden_libraries, profile, absences);
  hide_functions(*this, profile, absences);
  if (collapses_recursion) collapse_recursion(profile);
}

Profile without_small_branches(Profile profile, const View& view) {
  const size_t value = profile.value_index(view.value);
  const FrameTable table(profile, {.inlines = view.inlines, .lines = view.lines, .threads = view.threads});
  const CallTree tree(profile, table);
  const std::vector<double> totals =
      tree.totals([&](size_t sample) { return std::abs(static_cast<double>(profile.samples[sample].values[value])); });
  const uint32_t label = profile.add_label(kOtherLabel);
  for (size_t index = 0; index < profile.samples.size(); ++index) {
    size_t small = 0;  // Frames, from the leaf.
    for (uint32_t node = tree.node_of(index);
         node != CallTree::kRoot && 100 * totals[node] < view.min_percent * totals[CallTree::kRoot];
         node = tree.nodes()[node].parent)
      ++small;
    StackTable& stacks = profile.stacks;
    uint32_t& stack = profile.samples[index].stack;
    const uint32_t whole = stack;
    bool has_passed_seam = false;
    while (stack != StackTable::kEmpty && small > 0 && !profile.is_remark(profile.locations[stacks[stack].frame])) {
      const StackTable::Node node = stacks[stack];
      const size_t frames = table.frames_of(node.frame).size();
      has_passed_seam |= node.is_seam != 0;
      stack = node.parent;
      if (frames > small) {  // Its outer frames stay.
        Location outer = profile.locations[node.frame];
        outer.lines.erase(outer.lines.begin(), outer.lines.begin() + static_cast<ptrdiff_t>(small));
        stack = stacks.child(stack, append(profile.locations, std::move(outer)));
      }
      small -= std::min(small, frames);
    }
    if (stack != whole) stack = stacks.child(has_passed_seam ? stacks.as_seam(stack) : stack, label);
  }
  return profile;
}

}  // namespace prof
