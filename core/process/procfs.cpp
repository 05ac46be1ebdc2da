#include "core/process/procfs.h"

#include <dirent.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace prof {

std::vector<int32_t> list_threads(int32_t pid) {
  std::vector<int32_t> tids;
  DIR* folder = opendir(fmt::format("/proc/{}/task", pid).c_str());
  if (folder == nullptr) return tids;
  while (const dirent* entry = readdir(folder)) {
    if (const auto tid = parse_integer<int32_t>(entry->d_name)) tids.push_back(*tid);
  }
  closedir(folder);
  return tids;
}

std::string thread_name(int32_t pid, int32_t tid) {
  std::string name = read_file(fmt::format("/proc/{}/task/{}/comm", pid, tid)).value_or("");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

std::optional<std::string> status_field(int32_t pid, std::string_view field) {
  const std::string status = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  for (std::string_view rest = status; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    if (take_until(line, ':') == field) return std::string(trimmed(line));
  }
  return std::nullopt;
}

std::vector<int32_t> processes_of(std::span<const int32_t> ids) {
  std::vector<int32_t> pids;
  for (const int32_t id : ids) {
    const std::optional<int32_t> pid = parse_integer<int32_t>(status_field(id, "Tgid").value_or(""));
    if (!pid) throw Error(fmt::format("there is no process {}", id), "check the pid with `ps`");
    if (std::ranges::count(pids, *pid) == 0) pids.push_back(*pid);
  }
  return pids;
}

std::optional<StatLine> read_stat(const std::string& path) {
  const std::string text = read_file(path).value_or("");
  std::string_view rest = std::string_view(text).substr(text.rfind(')') + 1);
  const std::string_view state = take_word(rest);
  if (state.empty()) return std::nullopt;
  StatLine line{state.front()};
  for (uint64_t& field : std::span(line.fields).subspan(4))
    field = parse_integer<uint64_t>(take_word(rest)).value_or(0);
  return line;
}

std::optional<uint64_t> stat_field(int32_t pid, size_t number) {
  const std::optional<StatLine> line = read_stat(fmt::format("/proc/{}/stat", pid));
  return line ? std::optional(line->fields.at(number)) : std::nullopt;
}

int32_t own_id_of(int32_t tid) {
  const std::string ids = status_field(tid, "NSpid").value_or("");
  return parse_integer<int32_t>(std::string_view(ids).substr(ids.find_last_of(" \t") + 1)).value_or(0);
}

uint64_t pid_namespace_of(int32_t pid) {
  struct stat space {};
  return stat(fmt::format("/proc/{}/ns/pid", pid).c_str(), &space) == 0 ? space.st_ino : 0;
}

bool has_ended(int32_t tid) { return status_field(tid, "State").value_or("Z").starts_with('Z'); }

bool has_exited(int32_t pid) { return has_ended(pid) && list_threads(pid).size() <= 1; }

bool has_changed_rights(int32_t pid) {
  constexpr uint64_t kExiting = 4;  // PF_EXITING.

  const std::string path = fmt::format("/proc/{}/stat", pid);
  // The kernel gives the files of such a process to root.
  if (struct stat file{}; stat(path.c_str(), &file) != 0 || file.st_uid != 0) return false;
  if ((stat_field(pid, 9).value_or(kExiting) & kExiting) != 0) return false;
  const auto differs = [&](std::string_view kind) {
    const std::string ids = status_field(pid, kind).value_or("");
    std::string_view rest = ids;
    const std::string_view real = take_word(rest);
    return real != take_word(rest);
  };
  return geteuid() != 0 || differs("Uid") || differs("Gid");
}

std::vector<ProcessRange> mapped_ranges(int32_t pid) {
  std::vector<ProcessRange> ranges;
  for (const MappedFile& mapped : mappings_of(pid)) ranges.push_back(mapped.range);
  return ranges;
}

std::vector<MappedFile> parse_executable_mappings(int32_t pid, std::string_view maps) {
  const std::vector<MappedFile> lines = parse_mappings(pid, maps);
  // Huge pages come from anonymous memory, or from a file that is deleted at once.
  const auto may_be_moved_text = [](const MappedFile& line) {
    return line.is_executable && (line.path.empty() || line.path.starts_with("[anon:") || is_deleted(line));
  };
  std::vector<MappedFile> mappings;
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    const auto guess_from = [&](auto first, auto last) {
      const auto neighbour = std::find_if(
          first, last, [](const MappedFile& other) { return !other.path.empty() || !other.is_executable; });
      if (neighbour != last && neighbour->inode != 0 && neighbour->inode != line->inode && !neighbour->is_shared)
        mappings.emplace_back(*neighbour).moved_text = line->range;
    };
    if (may_be_moved_text(*line)) {
      guess_from(std::next(line), lines.end());
      guess_from(std::make_reverse_iterator(line), lines.rend());
    }
    if (line->is_executable) mappings.push_back(*line);
  }
  return mappings;
}

std::vector<MappedFile> executable_mappings(int32_t pid) {
  const auto through = [](int32_t tid) {
    return parse_executable_mappings(tid, read_file(fmt::format("/proc/{}/maps", tid)).value_or(""));
  };
  std::vector<MappedFile> mappings = through(pid);
  if (!mappings.empty()) return mappings;
  for (const int32_t tid : list_threads(pid)) {
    mappings = through(tid);
    if (!mappings.empty()) break;
  }
  return mappings;
}

size_t read_process_memory(int32_t tid, ProcessAddress address, std::span<uint8_t> out) {
  const iovec local{out.data(), out.size()};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the pointer is for the kernel, in another address space.
  const iovec remote{reinterpret_cast<void*>(address.value), out.size()};
  return static_cast<size_t>(std::max<ssize_t>(process_vm_readv(tid, &local, 1, &remote, 1, 0), 0));
}

std::optional<int64_t> kernel_setting(std::string_view name) {
  return parse_integer<int64_t>(trimmed(read_file(fmt::format("/proc/sys/kernel/{}", name)).value_or("")));
}

}  // namespace prof
