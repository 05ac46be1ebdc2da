#include "core/profile/transform/short_names.h"

#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>
#include <fmt/format.h>

#include "core/profile/view/spelling.h"

namespace prof {
namespace {

/// Each takes as little more detail as sets it apart, or else a number.
void tell_apart(const std::string& brief, std::span<const std::string_view> names, Spellings& spellings) {
  constexpr int kMostDetail = 3;
  constexpr size_t kLongest = 100;
  std::map<std::string, std::vector<std::string_view>> functions;
  for (const std::string_view name : names)
    functions[names.size() == 1 ? "" : spelled(name, kWholeSpelling)].push_back(name);
  const auto settle = [&](const std::vector<std::string_view>& alike, const std::string& spelling) {
    for (const std::string_view name : alike) {
      if (name != spelling) spellings[std::string(name)] = spelling;
    }
  };
  if (functions.size() == 1) return settle(functions.begin()->second, brief);
  std::map<std::string, int> counts;
  for (int depth = 1; depth <= kMostDetail; ++depth) {
    std::vector<std::string> tried;
    for (const auto& [whole, alike] : functions) ++counts[tried.emplace_back(spelled(alike.front(), depth))];
    auto next = tried.begin();
    std::erase_if(functions, [&](const auto& function) {
      const std::string& spelling = *next++;
      const bool is_apart = counts[spelling] == 1 && spelling.size() <= std::max(kLongest, brief.size());
      if (is_apart) settle(function.second, spelling);
      return is_apart;
    });
  }
  for (int number = 0; const auto& [whole, alike] : functions) settle(alike, fmt::format("{} #{}", brief, ++number));
}

Spellings spellings_among(const Profile& profile, absl::FunctionRef<bool(std::string_view)> is_wanted) {
  std::vector<bool> is_native(profile.functions.size());
  for (const Location& location : profile.locations) {
    for (const Line& line : location.lines) is_native[line.function] = profile.path_of(location) != kJitPath;
  }
  absl::flat_hash_set<std::string_view> seen;
  absl::flat_hash_map<std::string, std::vector<std::string_view>> by_brief;
  for (size_t index = 0; index < is_native.size(); ++index) {
    const std::string& name = profile.functions[index].name;
    if (is_native[index] && is_wanted(name) && seen.insert(name).second) by_brief[spelled(name)].push_back(name);
  }
  Spellings spellings;
  for (const auto& [brief, names] : by_brief) tell_apart(brief, names, spellings);
  return spellings;
}

}  // namespace

Spellings spellings_of(const Profile& profile) {
  return spellings_among(profile, [](std::string_view /*name*/) { return true; });
}

// All that could look like it have its last word, unless that is a lambda's.
std::string short_name_in(const Profile& profile, std::string_view name) {
  const std::string brief = spelled(name);
  const std::string_view word =
      std::string_view(brief).substr(brief.ends_with('}') ? brief.size() : brief.rfind(':') + 1);
  const Spellings spellings =
      spellings_among(profile, [&](std::string_view other) { return other.find(word) != std::string_view::npos; });
  const auto found = spellings.find(std::string(name));
  return std::string(found == spellings.end() ? name : found->second);
}

Spellings shorten_names(Profile& profile) {
  Spellings spellings = spellings_of(profile);
  for (Function& function : profile.functions) {
    if (const auto found = spellings.find(function.name); found != spellings.end()) function.name = found->second;
  }
  return spellings;
}

}  // namespace prof
