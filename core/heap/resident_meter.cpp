#include "core/heap/resident_meter.h"

#include <fmt/format.h>

#include "core/base/text.h"
#include "core/process/procfs.h"

namespace prof {
namespace {

int64_t bytes_in(std::string_view status, std::string_view field) {
  std::string_view rest = status.substr(std::min(status.find(field), status.size()));
  take_word(rest);
  return parse_integer<int64_t>(take_word(rest)).value_or(0) << 10;
}

/// Each of a thread's heaps is the start of an aligned reservation, whose rest cannot be accessed.
int64_t size_of_malloc_areas(int32_t pid) {
  constexpr uint64_t kReservation = 64 << 20;
  const std::vector<MappedFile> lines = mappings_of(pid);
  uint64_t size = 0;
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    const auto next = std::next(line);
    const bool is_threads = line->path.empty() && line->range.start.value % kReservation == 0 && next != lines.end() &&
                            next->path.empty() && next->range.start == line->range.end &&
                            next->range.end.value % kReservation == 0 && next->range.size() < kReservation;
    if (is_threads || line->path == "[heap]") size += line->range.size();
  }
  return static_cast<int64_t>(size);
}

}  // namespace

// Related processes have the same files and shared memory, so the largest stands for all.
std::optional<ResidentEvent> ResidentMeter::read(std::span<const int32_t> pids, int64_t own) {
  constexpr int kRestPerWork = 300;
  constexpr int kReadingsPerChart = 256;
  const Nanoseconds before = now(CLOCK_THREAD_CPUTIME_ID);
  ResidentEvent sum;
  for (const int32_t pid : pids) {
    const std::string status = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
    const int64_t anonymous = bytes_in(status, "RssAnon:");
    sum.anonymous += anonymous;
    sum.malloc_areas += std::min(anonymous, size_of_malloc_areas(pid));
    sum.files = std::max(sum.files, bytes_in(status, "RssFile:"));
    sum.shared = std::max(sum.shared, bytes_in(status, "RssShmem:") - own);
  }
  next_ = now() + std::max(std::min((now() - start_) / kReadingsPerChart, kSecond / 2),
                           kRestPerWork * (now(CLOCK_THREAD_CPUTIME_ID) - before));
  return sum.anonymous > 0 ? std::optional(sum) : std::nullopt;
}

}  // namespace prof
