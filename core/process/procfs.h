// What the kernel tells about a live process. Each function gives nothing for a process that is gone.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/binary/module_table.h"

namespace prof {

std::vector<int32_t> list_threads(int32_t pid);
std::string thread_name(int32_t pid, int32_t tid);

/// The value of one line of /proc/PID/status, such as "Tgid".
std::optional<std::string> status_field(int32_t pid, std::string_view field);

/// The processes that have those ids, or threads of those ids, each once. Throws Error if one does not exist.
std::vector<int32_t> processes_of(std::span<const int32_t> ids);
/// The id that a thread has in its own PID namespace; 0 if it has gone.
int32_t own_id_of(int32_t tid);
/// Its inode; 0 if that is not known.
uint64_t pid_namespace_of(int32_t pid);
/// Whether the thread is gone, or a zombie.
bool has_ended(int32_t tid);
/// Whether all the threads of the process are.
bool has_exited(int32_t pid);
/// Whether the process runs a program that has changed its user or group, and is not on its way out.
bool has_changed_rights(int32_t pid);

struct StatLine {
  char state = 0;
  std::array<uint64_t, 29> fields{};  ///< From the fourth on, numbered as in proc(5).
};
/// `path` is that of a process's or a thread's `stat`.
std::optional<StatLine> read_stat(const std::string& path);
std::optional<uint64_t> stat_field(int32_t pid, size_t number);
/// As the process's program began; 0 if that is not known.
inline uint64_t first_stack_pointer(int32_t pid) { return stat_field(pid, 28).value_or(0); }

/// Everything that is mapped, in address order.
std::vector<ProcessRange> mapped_ranges(int32_t pid);
/// The executable mappings, in address order. Works after the main thread has exited.
/// Anonymous code beside a file's mapping may be that file's text, moved to huge pages. So it is preceded by that
/// mapping, with `moved_text` set.
std::vector<MappedFile> executable_mappings(int32_t pid);
std::vector<MappedFile> parse_executable_mappings(int32_t pid, std::string_view maps);

/// Copies another process's memory without stopping it, up to the first unreadable page. Returns the bytes copied.
size_t read_process_memory(int32_t tid, ProcessAddress address, std::span<uint8_t> out);
template <class T>
std::optional<T> read_value(int32_t tid, ProcessAddress address) {
  T value{};
  const bool is_read =
      read_process_memory(tid, address, {reinterpret_cast<uint8_t*>(&value), sizeof value}) == sizeof value;
  return is_read ? std::optional(value) : std::nullopt;
}

/// A number from /proc/sys/kernel.
std::optional<int64_t> kernel_setting(std::string_view name);

}  // namespace prof
