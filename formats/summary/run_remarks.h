// What a profile leaves out altogether, and would mislead by: time off the CPU, other processes, and runtimes' heaps.
#pragma once

#include "core/profile/view/statistics.h"

namespace prof {

std::vector<std::string> run_remarks(const Profile& profile, const Quality& quality);

}  // namespace prof
