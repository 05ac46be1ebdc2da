#include "jit/files/jit_files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/binary/shortage.h"

namespace prof {
namespace {

bool is_same_file(int fd, const struct stat& other) {
  struct stat status {};
  return fstat(fd, &status) == 0 && status.st_dev == other.st_dev && status.st_ino == other.st_ino;
}

/// A dump that is deleted at once can still be reached through the runtime's own descriptor.
Descriptor open_through_descriptors(const MappedFile& marker) {
  for (const auto& [path, link] : open_files_of(marker.pid)) {
    if (path.starts_with(without_deleted_mark(marker.path))) return open_regular_file(link);
  }
  return {};
}

}  // namespace

bool is_jitdump_marker(std::string_view path) {
  const std::string_view name = base_name(without_deleted_mark(path));
  return name.starts_with("jit-") && name.ends_with(".dump");
}

std::string JitFiles::map_name() const { return fmt::format("perf-{}.map", view_.own_pid); }

std::vector<std::string> JitFiles::dump_paths() const {
  std::vector<std::string> paths;
  for (const Dump& dump : dumps_) paths.push_back(dump.file.path());
  return paths;
}

// Anyone can put something at such a name in /tmp.
Descriptor JitFiles::open_by_convention(const Descriptor& folder, const std::string& name, const std::string& shown) {
  constexpr Nanoseconds kClockSlack = 25 * kMillisecond;  // File times, and start times, advance by ticks.
  refusals_.erase(shown);
  struct stat status {};
  if (fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return {};
  std::string reason;
  if (!S_ISREG(status.st_mode)) {
    reason = "it is not a regular file";
  } else if (!view_.users.empty() && std::ranges::count(view_.users, status.st_uid) == 0) {
    reason = "it belongs to another user";
  } else if (from_timespec(status.st_mtim) - (now(CLOCK_REALTIME) - now()) < born_ - kClockSlack) {
    reason = "it is stale, left by an earlier process";
  } else if (creation_time(folder.get(), name.c_str()) > view_.ended && from_timespec(status.st_mtim) > view_.ended) {
    refusals_[shown] = shown + " was ignored: it was made after the recording; copy such files with `cp -p`";
    return {};
  } else {
    Descriptor file(openat(folder.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (file && is_same_file(file.get(), status)) return file;
    if (const char* shortage = file ? nullptr : shortage_behind(errno)) {
      refusals_[shown] = fmt::format("{} was not read: {}", shown, shortage);
      return {};
    }
    reason = file ? "it keeps being replaced" : errno_text(errno);
  }
  refusals_[shown] = fmt::format("{} was ignored: {}; remove it, so that the runtime can write its own", shown, reason);
  return {};
}

void JitFiles::add_dump(Descriptor file, std::string path) {
  constexpr size_t kMostDumps = 16;
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || dumps_.size() == kMostDumps ||
      std::ranges::any_of(dumps_, [&](const Dump& dump) { return is_same_file(dump.file.fd(), status); })) {
    return;
  }
  start_parsing(dumps_.emplace_back(TailedFile(std::move(file), std::move(path))));
}

void JitFiles::start_parsing(Dump& dump) {
  DumpClock& clock = dump.parser.emplace(map_, unwinding_, cycles_).clock();
  if (view_.pid == 0) return;
  // A forked process may show its parent's dump, which is older than itself.
  const Nanoseconds created = creation_time(dump.file.fd());
  const Nanoseconds begun = created == 0 ? born_ : std::min(born_, created - (now(CLOCK_REALTIME) - now()));
  clock.watch(begun, view_.clock_lead);
  clock.note_look(last_poll_);
}

void JitFiles::follow_marker(const MappedFile& marker) {
  const std::string path(without_deleted_mark(marker.path));
  const auto is_marked = [&](const Descriptor& file) {
    struct stat status {};
    return file && fstat(file.get(), &status) == 0 && status.st_ino == marker.inode;
  };
  Descriptor file;
  const char* shortage = nullptr;
  for (const std::string& way : ways_to(marker)) {
    if (!is_marked(file)) file = open_regular_file(way);
    if (!file && shortage == nullptr) shortage = shortage_behind(errno);
  }
  if (!is_marked(file)) file = open_through_descriptors(marker);
  if (is_marked(file)) {
    add_dump(std::move(file), path);
  } else if (shortage != nullptr) {
    refusals_[path] = fmt::format("{} was not read: {}", path, shortage);
  } else {
    refusals_[path] = "a jitdump was gone or unreadable when prof looked; keep it readable until the recording ends";
  }
}

void JitFiles::poll_map() {
  const auto read = [&] {
    map_file_->read_new([&](std::string_view bytes) { map_parser_.feed(bytes, last_poll_, map_); },
                        [&] { map_parser_.restart(map_); });
  };
  struct stat status {};
  if (map_file_) read();
  if (fstatat(view_.tmp->get(), map_name().c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
      (map_file_ && is_same_file(map_file_->fd(), status)))
    return;
  const std::string path = "/tmp/" + map_name();
  Descriptor file = open_by_convention(*view_.tmp, map_name(), path);
  if (!file) return;
  if (map_file_) map_parser_.restart(map_);
  map_file_.emplace(std::move(file), path);
  read();
}

void JitFiles::poll() {
  const Nanoseconds start = now();
  poll_map();
  if (dumps_.empty()) {
    const std::string name = fmt::format("jit-{}.dump", view_.own_pid);
    add_dump(open_by_convention(*view_.folder, name, name), name);
    add_dump(open_by_convention(*view_.tmp, name, "/tmp/" + name), "/tmp/" + name);
  }
  for (Dump& dump : dumps_) {
    dump.file.read_new([&](std::string_view bytes) { dump.parser->feed(bytes); }, [&] { start_parsing(dump); });
    dump.parser->clock().note_look(start);
  }
  last_poll_ = start;
}

void JitFiles::follow(const CodeMap::Moves& moves) {
  for (Dump& dump : dumps_) dump.parser->follow(moves);
}

void JitFiles::finish(bool is_needed) {
  poll();
  const auto report = [&](const TailedFile& file, const std::string& problem) {
    if (!is_needed || (problem.empty() && !file.is_too_large())) return;
    warnings_.add(fmt::format("{} {}; what is valid in it was used, but some JIT frames may have no names", file.path(),
                              file.is_too_large() ? "is over the limit of 8 GiB" : problem));
  };
  map_parser_.finish(map_);
  if (map_file_) report(*map_file_, map_parser_.problem());
  for (Dump& dump : dumps_) {
    dump.parser->finish();
    report(dump.file, dump.parser->problem());
  }
  for (const auto& [path, warning] : refusals_) {
    if (is_needed) warnings_.add(warning);
  }
}

}  // namespace prof
