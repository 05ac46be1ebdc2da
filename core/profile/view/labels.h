// Looks up the labels of samples, whether the run's, prof's own or another producer's.
#pragma once

#include "core/profile/profile.h"

namespace prof {

// Those that prof gives to the samples of a process, unless the user has given the run one of that name.
constexpr std::string_view kTitleKey = "process_title";
constexpr std::string_view kCgroupKey = "cgroup";
constexpr std::string_view kContainerKey = "container";

/// By sample, the text or the number that it has for `key`. Empty where it has none.
std::vector<std::string> label_values(const Profile& profile, std::string_view key);

/// All that the profile has, in order.
std::vector<std::string> label_keys(const Profile& profile);

/// By thread, what people know its process by: its title, or else its name.
std::vector<std::string_view> process_titles(const Profile& profile);

}  // namespace prof
