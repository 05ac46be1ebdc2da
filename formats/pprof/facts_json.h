// The facts of a run as JSON: the comment in a stored profile, and the file that --stats writes.
#pragma once

#include <optional>
#include <set>

#include "core/profile/transform/digest.h"

namespace prof {

/// One line, with the format version. `with_symbols` are the paths of the binaries that have symbols.
std::string write_facts(const RunFacts& facts, const std::set<std::string>& with_symbols);

/// Empty if `comment` is not one of prof's. Adds the paths of the binaries that have symbols to `with_symbols`. Throws
/// Error if it is damaged, or from a newer format.
std::optional<RunFacts> read_facts(std::string_view comment, std::set<std::string>& with_symbols);

/// The closing summary.
std::string write_stats(const Profile& profile, const std::vector<std::string>& outputs);
std::string write_stats(const Digest& digest, const std::vector<std::string>& outputs);

}  // namespace prof
