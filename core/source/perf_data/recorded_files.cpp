#include "core/source/perf_data/recorded_files.h"

#include <fmt/format.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

namespace prof {

std::string perfs_copy_of(const std::string& build_id, std::string_view kind) {
  const char* home = getenv("HOME");
  if (home == nullptr || build_id.size() < 3) return "";
  return fmt::format("{}/.debug/.build-id/{}/{}/{}", home, build_id.substr(0, 2), build_id.substr(2), kind);
}

const std::optional<RecordedFiles::Found>& RecordedFiles::look_at(const std::string& path) {
  const auto [known, is_new] = found_.try_emplace(path);
  const Descriptor file = is_new && path.starts_with('/') ? open_regular_file(path) : Descriptor();
  if (struct stat status{}; file && fstat(file.get(), &status) == 0) {
    long generation = 0;
    ioctl(file.get(), FS_IOC_GETVERSION, &generation);
    const Nanoseconds created = creation_time(file.get());
    // As it ends, perf links files into its cache, which changes their status and not their content.
    const Nanoseconds changed =
        status.st_nlink > 1 ? std::max(created, from_timespec(status.st_mtim)) : from_timespec(status.st_ctim);
    known->second = {status.st_ino, static_cast<uint32_t>(generation), created, changed, starts_as_elf(file)};
  }
  return known->second;
}

// `time` is a mapping's, or 0 if that was there before perf. It can only be bounded, since perf takes an unknown while
// to start and to end.
bool RecordedFiles::has_changed_since(const Found& found, Nanoseconds time) {
  const auto [begun, written] = header_.file_times;
  if (written == 0) {
    // perf's own clock runs with the monotonic one, but is not steered.
    const Nanoseconds drift = header_.is_monotonic() ? 25 * kMillisecond : kSecond + time / 5000;
    return time > 0 && found.changed - (now(CLOCK_REALTIME) - now()) - drift > time;
  }
  if (found.changed > written) return true;
  if (found.changed < begun) return false;
  if (!samples_) samples_ = header_.samples.last != 0 ? header_.samples : scan_();
  // An old file that was overwritten meanwhile gets no benefit of the doubt. A shell that redirects a pipe keeps an
  // earlier run's creation time, which bounds nothing.
  if (found.created < begun && !header_.has_pipe_form)
    return found.changed > begun + std::max<Nanoseconds>(time - samples_->first, 0);
  // perf went on at least until the last sample. A file's time may be that of the kernel's last tick.
  constexpr Nanoseconds kLongestTick = 10 * kMillisecond;
  return found.changed >
         written + kLongestTick - std::max<Nanoseconds>(samples_->last - (time > 0 ? time : samples_->first), 0);
}

// perf reads the build ids at its end, and so gets the wrong one of a file that was replaced before that.
std::string RecordedFiles::listed_build_id(const MappedFile& mapped, uint64_t generation, Nanoseconds time) {
  const auto listed = header_.files.find(mapped.path);
  if (listed == header_.files.end() || is_deleted(mapped)) return "";
  const std::optional<Found>& found = look_at(mapped.path);
  const auto [begun, written] = header_.file_times;
  const bool is_replaced = found && begun > 0 && found->changed >= begun && !found->has(mapped.inode, generation);
  const bool is_in_doubt = found && (found->changed <= written || listed->second.count > 1) &&
                           (is_replaced || has_changed_since(*found, time));
  return is_in_doubt ? "" : listed->second.build_id;
}

void RecordedFiles::amend(MappedFile& mapped, uint64_t generation, Nanoseconds time) {
  mapped.pid = 0;
  if (mapped.build_id.empty()) mapped.build_id = listed_build_id(mapped, generation, time);
  const bool is_vdso = mapped.path == "[vdso]";
  if (!mapped.build_id.empty()) {
    mapped.copy = perfs_copy_of(mapped.build_id, is_vdso ? "vdso" : "elf");
    return;
  }
  if (is_vdso) {
    mapped.inode = header_.may_be_of_this_boot() ? 0 : MappedFile::kGone;
    return;
  }
  const std::optional<Found>& found = look_at(mapped.path);
  const Nanoseconds written = header_.file_times.last;
  // A jitdump and a JIT's own memory are meant to change. An archive of libraries is not.
  const bool is_constant = found && (found->is_elf || (mapped.offset.value > 0 && !mapped.is_shared));
  const bool is_same = found && found->has(mapped.inode, generation) &&
                       (is_constant ? !has_changed_since(*found, time) : written == 0 || found->created <= written);
  mapped.inode = is_same ? found->inode : MappedFile::kGone;
}

}  // namespace prof
