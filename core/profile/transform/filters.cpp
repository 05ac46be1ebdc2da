#include "core/profile/transform/filters.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "core/profile/view/call_tree.h"

namespace prof {
namespace {

uint32_t add_label(Profile& profile, std::string_view label) {
  return append(profile.locations,
                Location{.lines = {{append(profile.functions, Function{.name = std::string(label)})}}});
}

/// `is_kept` is by depth from the leaf.
void keep_frames(Sample& sample, const std::vector<bool>& is_kept) {
  sample.seam = static_cast<uint32_t>(std::count(
      is_kept.begin(), is_kept.begin() + std::min<uint32_t>(sample.seam, static_cast<uint32_t>(is_kept.size())), true));
  size_t depth = 0;
  std::erase_if(sample.locations, [&](uint32_t /*location*/) { return !is_kept[depth++]; });
}

void choose_samples(const Filters& filters, Profile& profile, Warnings& warnings) {
  std::vector<bool> is_kept;
  std::vector<bool> thread_is_kept;
  for (const Thread& thread : profile.threads) {
    const auto is_named = [&](const Pattern& pattern) {
      const std::optional<int32_t> tid = parse_integer<int32_t>(pattern.text());
      return tid ? tid == thread.tid : pattern.is_found_in(thread.name);
    };
    thread_is_kept.push_back((filters.pids.empty() || std::ranges::count(filters.pids, thread.pid) > 0) &&
                             (filters.threads.empty() || std::ranges::any_of(filters.threads, is_named)));
  }
  is_kept.reserve(profile.samples.size());
  for (const Sample& sample : profile.samples) is_kept.push_back(thread_is_kept[sample.thread]);
  for (const auto& [patterns, wanted] : {std::pair(&filters.focus, true), std::pair(&filters.ignore, false)}) {
    for (const Pattern& pattern : *patterns) {
      const std::vector<bool> matches = pattern.match_samples(profile);
      if (!wanted && !matches.empty() && std::ranges::count(matches, true) == 0)
        warnings.add(fmt::format("--ignore '{}' matches nothing; check its spelling", pattern.text()));
      for (size_t index = 0; index < matches.size(); ++index)
        is_kept[index] = is_kept[index] && matches[index] == wanted;
    }
  }
  size_t index = 0;
  profile.is_excerpt |= std::erase_if(profile.samples, [&](const Sample& /*sample*/) { return !is_kept[index++]; }) > 0;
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
  const uint32_t label = add_label(profile, kHiddenLabel);
  std::vector<bool> is_kept;
  for (Sample& sample : profile.samples) {
    is_kept.clear();
    for (const uint32_t location : sample.locations) {
      const uint32_t binary = profile.locations[location].binary;
      is_kept.push_back(binary == kNoIndex || !is_hidden[binary]);
    }
    keep_frames(sample, is_kept);
    if (sample.locations.empty() && !is_kept.empty()) sample.locations = {label};
  }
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
  for (Sample& sample : profile.samples) {
    std::vector<uint32_t> names;
    for (const uint32_t location : sample.locations)
      names.insert(names.end(), table.frames_of(location).rbegin(), table.frames_of(location).rend());
    const std::vector<bool> line_is_kept = without_repeats(names);
    std::vector<bool> is_kept;
    auto next = line_is_kept.begin();
    for (uint32_t& location : sample.locations) {
      const std::vector<bool> lines(next, next + std::ssize(profile.locations[location].lines));
      next += std::ssize(lines);
      const auto count = std::count(lines.begin(), lines.end(), true);
      is_kept.push_back(count > 0);
      if (count == 0 || count == std::ssize(lines)) continue;
      const auto [known, is_new] = shortened.try_emplace({location, lines}, profile.locations.size() + added.size());
      size_t line = 0;
      if (is_new)
        std::erase_if(added.emplace_back(profile.locations[location]).lines,
                      [&](const Line& /*line*/) { return !lines[line++]; });
      location = known->second;
    }
    keep_frames(sample, is_kept);
  }
  profile.locations.insert(profile.locations.end(), added.begin(), added.end());
}

}  // namespace

void Filters::apply_to(Profile& profile, Warnings& warnings) const {
  const bool had_samples = !profile.samples.empty();
  choose_samples(*this, profile, warnings);
  if (had_samples && profile.samples.empty()) warnings.add("no sample passes the filters");
  if (!hidden_libraries.empty()) hide_libraries(hidden_libraries, profile, warnings);
  if (collapses_recursion) collapse_recursion(profile);
}

Profile without_small_branches(Profile profile, const View& view) {
  const size_t value = profile.value_index(view.value);
  const FrameTable table(profile, {.inlines = view.inlines, .lines = view.lines, .threads = view.threads});
  const CallTree tree(profile, table);
  const std::vector<double> totals =
      tree.totals([&](size_t sample) { return std::abs(static_cast<double>(profile.samples[sample].values[value])); });
  const uint32_t label = add_label(profile, kOtherLabel);
  for (size_t index = 0; index < profile.samples.size(); ++index) {
    size_t small = 0;  // Frames, from the leaf.
    for (uint32_t node = tree.node_of(index);
         node != CallTree::kRoot && 100 * totals[node] < view.min_percent * totals[CallTree::kRoot];
         node = tree.nodes()[node].parent)
      ++small;
    Sample& sample = profile.samples[index];
    size_t cut = 0;
    for (; cut < sample.locations.size() && small > 0 && !profile.is_remark(profile.locations[sample.locations[cut]]);
         ++cut) {
      const size_t frames = table.frames_of(sample.locations[cut]).size();
      if (frames > small) {  // Its outer frames stay.
        Location outer = profile.locations[sample.locations[cut]];
        outer.lines.erase(outer.lines.begin(), outer.lines.begin() + static_cast<ptrdiff_t>(small));
        sample.locations.insert(sample.locations.begin() + static_cast<ptrdiff_t>(cut) + 1,
                                append(profile.locations, std::move(outer)));
      }
      small -= std::min(small, frames);
    }
    if (cut == 0) continue;
    sample.locations.erase(sample.locations.begin(), sample.locations.begin() + static_cast<ptrdiff_t>(cut) - 1);
    sample.locations.front() = label;
    sample.seam = sample.seam > cut ? static_cast<uint32_t>(sample.seam - cut + 1) : std::min(sample.seam, 1U);
  }
  return profile;
}

}  // namespace prof
