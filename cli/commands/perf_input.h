// Makes a profile of what `perf record` wrote.
#pragma once

#include "core/base/warnings.h"
#include "core/profile/profile.h"
#include "core/source/perf_data/record_reader.h"
#include "symbolize/naming.h"

namespace prof {

/// If it has several events, `value` may name the one to read. `name` is the file's, for warnings. Throws Error.
Profile read_perf_data(RecordReader reader, const std::string& name, std::string_view value, NamingOptions naming,
                       Warnings& warnings);

}  // namespace prof
