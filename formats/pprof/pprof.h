// pprof, which is prof's stored format. prof-formats(5) describes what prof adds to it.
#pragma once

#include "core/profile/profile.h"

namespace prof {

/// Raised when a stored profile changes in a way that an older reader would misread.
constexpr int kFormatVersion = 1;

/// The largest profile that is read, after unpacking.
constexpr size_t kLargestProfile = size_t{512} << 20;

/// Whether prof itself gives samples a label of that name.
bool is_own_label(std::string_view key);

/// Gzipped.
std::string write_pprof(const Profile& profile);

/// Gzipped or not. Throws Error, with a cause that speaks of the input as "it".
Profile read_pprof(std::string_view bytes);

}  // namespace prof
