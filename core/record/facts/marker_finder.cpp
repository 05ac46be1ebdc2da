#include "core/record/facts/marker_finder.h"

#include <sys/stat.h>

#include "core/base/text.h"
#include "core/process/procfs.h"
#include "core/process/time_namespace.h"

namespace prof {
namespace {

/// The ids in the name of a file of spans. The second may be 0.
std::optional<std::pair<int32_t, int32_t>> ids_in(std::string_view path) {
  std::string_view name = base_name(without_deleted_mark(path));
  if (take_until(name, '-') != "marker" || !name.ends_with(".txt")) return std::nullopt;
  name.remove_suffix(4);
  const std::optional<int32_t> pid = parse_integer<int32_t>(take_until(name, '-'));
  if (!pid) return std::nullopt;
  return std::pair(*pid, parse_integer<int32_t>(name).value_or(0));
}

}  // namespace

void MarkerFinder::note_mapping(int32_t pid, const MappedFile& mapped) {
  const auto ids = ids_in(mapped.path);
  if (!ids || !processes_[pid].inodes.insert(mapped.inode).second) return;
  Descriptor file;
  for (const std::string& way : ways_to(mapped)) {
    struct stat status {};
    file = open_regular_file(way);
    if (file && fstat(file.get(), &status) == 0 && is_mapped_as(file, status.st_ino, mapped.inode)) break;
    file = {};
  }
  found_.push_back({std::make_shared<Descriptor>(std::move(file)), mapped.path, pid,
                    ids->first == pid ? ids->second : 0, has_exited(pid) ? 0 : own_clock_offset() - clock_offset(pid)});
}

void MarkerFinder::note_sample(int32_t pid, Nanoseconds time) {
  Known& known = processes_[pid];
  if (time < known.next_look) return;
  const bool is_first = known.interval == 0;
  known.interval = std::clamp(4 * known.interval, 100 * kMillisecond, 20 * kSecond);
  known.next_look = time + known.interval;
  if (is_first) return;
  for (const MappedFile& mapped : mappings_of(pid)) {
    // A forked child has its parent's too.
    if (const auto ids = ids_in(mapped.path); ids && ids->first == own_id_of(pid)) note_mapping(pid, mapped);
  }
}

}  // namespace prof
