// A SampleLog as a field of a pprof file, which other readers pass over. prof-formats(5) gives its layout.
#pragma once

#include <optional>
#include <string>

#include "core/profile/sample_log.h"

namespace prof::pprof {

std::string write_times(const SampleLog& log, size_t sample_count);

/// Adds one such field to `log`. It is of the samples from `first_row` on; returns where they end, or nothing if that
/// is beyond `sample_count`. Throws Error.
std::optional<uint32_t> read_times(std::string_view bytes, uint32_t first_row, size_t sample_count, SampleLog& log);

}  // namespace prof::pprof
