#include "symbolize/debug_files/debuginfod.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace prof {
namespace {

/// For one file, however steadily it trickles in.
constexpr Nanoseconds kLongestFetch = 600 * kSecond;

}  // namespace

Debuginfod::Debuginfod(const NamingOptions& options, Warnings& warnings) : options_(options), warnings_(warnings) {
  try {
    client_ = open_debuginfod_client();
  } catch (const Error& missing) {
    warnings.add(missing.what());
  }
}

bool Debuginfod::goes_on(long done, long total) {
  const long bytes = total > 0 || done > (64 << 10) ? done : 0;
  if (std::exchange(done_, bytes) != bytes) last_advance_ = now();
  const std::string amount =
      total > 0 ? fmt::format("{} of {} KiB", bytes >> 10, total >> 10) : "waiting for the server";
  if (now() - last_advance_ > options_.debuginfod_patience) {
    abandoned_ = fmt::format("was silent for {:g} s", to_seconds(options_.debuginfod_patience));
  } else if (now() - started_ > kLongestFetch) {
    abandoned_ = "took over 10 minutes for one file";
  } else if (options_.on_progress &&
             !options_.on_progress(fmt::format("fetching debug information for {}: {}", label_, amount))) {
    abandoned_ = "was interrupted";
  }
  return abandoned_.empty();
}

std::unique_ptr<ElfFile> Debuginfod::fetch(const std::string& build_id, const std::string& label) {
  if (!client_ || !abandoned_.empty()) return nullptr;
  label_ = base_name(label);
  done_ = 0;
  started_ = last_advance_ = now();
  const DebuginfodAnswer answer = client_(build_id, std::bind_front(&Debuginfod::goes_on, this));
  if (!answer.path.empty()) {
    auto file = ElfFile::open(answer.path);
    if (file && file->build_id() == build_id) return file;
    warnings_.add(
        fmt::format("debuginfod sent the wrong file for {}, and it was not used; delete {}", label_, answer.path));
    return nullptr;
  }
  if (abandoned_.empty() && !answer.failure.empty()) abandoned_ = "failed (" + answer.failure + ")";
  if (!abandoned_.empty()) {
    warnings_.add(fmt::format(
        "debuginfod {}, and was not asked again; check DEBUGINFOD_URLS, or raise --debuginfod-timeout", abandoned_));
  }
  return nullptr;
}

}  // namespace prof
