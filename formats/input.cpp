#include "formats/input.h"

#include <algorithm>

#include "core/base/error.h"
#include "formats/folded/folded.h"
#include "formats/gperftools/gperftools_cpu.h"
#include "formats/gperftools/heap_file.h"
#include "formats/perf_script/perf_script.h"
#include "formats/pprof/gzip.h"
#include "formats/pprof/pprof.h"
#include "formats/text_lines.h"

namespace prof {

Profile read_profile(std::string_view bytes, std::string_view value) {
  std::string unpacked;
  if (is_gzip(bytes)) bytes = unpacked = gunzip(bytes, kLargestProfile);
  if (bytes.empty()) throw Error("it is empty", "record it again");
  if (bytes.starts_with("PERFILE2")) throw Error("it is a perf.data in gzip", "run `zcat FILE | prof report -`");
  if (is_gperftools_cpu(bytes)) return read_gperftools_cpu(bytes);
  if (const std::optional<std::string> text = from_utf16(bytes)) {
    bytes = unpacked = *text;
  } else if (std::ranges::count_if(bytes.substr(0, 1024), [](char c) { return c > 0 && c < '\t'; }) > 2) {
    return read_pprof(bytes);  // Its first tags and indexes are small numbers, which text hardly has.
  }
  if (bytes.starts_with("{\"") || bytes.starts_with("<!DOCTYPE") || bytes.starts_with("<?xml")) {
    throw Error("it is JSON, a page or a picture, which prof cannot read back", "give the pprof or folded file");
  }
  if (is_heap_file(bytes)) return read_heap_file(bytes);
  return is_perf_script(bytes) ? read_perf_script(bytes, value) : read_folded(bytes);
}

}  // namespace prof
