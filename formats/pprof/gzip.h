// The gzip container that pprof files come in.
#pragma once

#include <string>
#include <string_view>

namespace prof {

bool is_gzip(std::string_view bytes);
std::string gzip(std::string_view plain);
/// Throws Error if the data is corrupt or cut short, or holds more than `limit` bytes.
std::string gunzip(std::string_view packed, size_t limit);

}  // namespace prof
