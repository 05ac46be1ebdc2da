#include "core/profile/view/rows.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <span>

#include "core/base/text.h"
#include "core/profile/view/labels.h"

namespace prof {

namespace {

/// A label has no module, and stands for itself.
std::string_view module_row(const Profile& profile, const Location& location) {
  if (location.binary != kNoIndex) return base_name(profile.path_of(location));
  return profile.is_named(location) ? "[no module]"
                                    : std::string_view(profile.functions[location.lines.back().function].name);
}

}  // namespace

Rows::Rows(const Profile& profile, Choice choice) : profile_(profile) {
  if (choice.grouping == Grouping::kLabel) {
    group_labels(choice.label);
  } else if (choice.grouping == Grouping::kAddress) {
    group_addresses(choice);
  } else if (choice.grouping == Grouping::kThread || choice.grouping == Grouping::kProcess) {
    group_tasks(choice);
  } else {
    group_code(choice);
  }
}

void Rows::group_labels(std::string_view key) {
  absl::flat_hash_map<std::string, uint32_t> known;
  for (const std::string& value : label_values(profile_, key)) {
    const auto [row, is_new] = known.try_emplace(value);
    if (is_new) row->second = append(rows_, Row{value.empty() ? "[none]" : value});
    row_of_sample_.push_back(row->second);
  }
}

void Rows::group_addresses(Choice choice) {
  absl::flat_hash_map<std::tuple<std::string_view, uint64_t, std::string_view>, uint32_t> known;
  for (const Location& location : profile_.locations) {
    const Line& line = choice.inlines ? location.lines.front() : location.lines.back();
    const Function& function = profile_.functions[line.function];
    const auto [row, is_new] = known.try_emplace({profile_.path_of(location), location.address, function.name});
    if (is_new) {
      const std::string place = line.number == 0 ? "" : fmt::format(" ({}:{})", base_name(function.file), line.number);
      row->second = append(rows_, Row{function.name + place, base_name(profile_.path_of(location)), &line, &location});
    }
    first_row_.push_back(append(row_list_, row->second));
  }
  first_row_.push_back(static_cast<uint32_t>(row_list_.size()));
}

void Rows::group_code(Choice choice) {
  absl::flat_hash_map<std::tuple<std::string_view, std::string_view, std::string_view, uint32_t>, uint32_t> known;
  const bool by_module = choice.grouping == Grouping::kModule;
  const Location* previous = nullptr;
  for (const Location& location : profile_.locations) {
    first_row_.push_back(static_cast<uint32_t>(row_list_.size()));
    if (is_shown_alike(location, std::exchange(previous, &location))) {
      row_list_.push_back(row_list_.back());
      continue;
    }
    const std::string_view module = base_name(profile_.path_of(location));
    for (const Line& line : std::span(location.lines).last(choice.inlines && !by_module ? location.lines.size() : 1)) {
      const Function& function = profile_.functions[line.function];
      const std::string_view name = by_module ? module_row(profile_, location) : function.name;
      const uint32_t number = choice.grouping == Grouping::kLine ? line.number : 0;
      const std::string_view file = number == 0 ? std::string_view{} : function.file;
      const auto [row, is_new] = known.try_emplace(
          {name, choice.by_name_alone ? "" : module, choice.by_name_alone ? base_name(file) : file, number});
      if (is_new) {
        row->second = append(
            rows_, Row{number == 0 ? std::string(name) : fmt::format("{} ({}:{})", name, base_name(file), number),
                       by_module ? "" : module, &line});
      }
      row_list_.push_back(row->second);
    }
  }
  first_row_.push_back(static_cast<uint32_t>(row_list_.size()));
}

void Rows::group_tasks(Choice choice) {
  absl::flat_hash_map<std::string, uint32_t> known;
  const bool by_thread = choice.grouping == Grouping::kThread;
  const std::vector<std::string_view> titles = process_titles(profile_);
  for (const Sample& sample : profile_.samples) {
    const Thread& thread = profile_.threads[sample.thread];
    const std::string& own = choice.has_kernels_names || choice.by_name_alone ? thread.name : thread.best_name();
    std::string name = by_thread && !own.empty() ? own : thread.process_name;
    if (name == thread.process_name && !choice.has_kernels_names && !choice.by_name_alone) name = titles[sample.thread];
    // In folded stacks, the first frame is the process if anything is.
    if (name.empty() && sample.stack != StackTable::kEmpty)
      name = profile_.functions[profile_.locations[profile_.outermost_of(sample)].lines.back().function].name;
    if (const int32_t id = by_thread ? thread.tid : thread.pid; id != 0 && !choice.by_name_alone)
      name += fmt::format(" ({})", id);
    const auto [row, is_new] = known.try_emplace(name);
    if (is_new) row->second = append(rows_, Row{std::move(name)});
    row_of_sample_.push_back(row->second);
  }
}

}  // namespace prof
