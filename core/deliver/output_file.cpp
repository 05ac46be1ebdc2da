#include "core/deliver/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/text.h"

namespace prof {
namespace {

std::string fix_for(int error) {
  switch (error) {
    case ENOSPC:
    case EDQUOT: return "free some space, or choose a path on another disk";
    case EMFILE: return "raise `ulimit -n`";
    case EFBIG: return "raise `ulimit -f`";
    case ENOENT:
    case ENOTDIR: return "create its folder, or choose another path";
    case EISDIR: return "name a file in it";
    default: return "choose a path that you may write to";
  }
}

/// Where a link leads, even if nothing is there yet.
std::string followed(const std::string& path) {
  constexpr int kMostLinks = 40;
  std::filesystem::path target = path;
  std::error_code error;
  for (int step = 0; step < kMostLinks && std::filesystem::is_symlink(target, error); ++step) {
    target = target.parent_path() / std::filesystem::read_symlink(target, error);
  }
  return target;
}

Descriptor& reserved() {
  static Descriptor descriptor;
  return descriptor;
}

/// Frees the reserved descriptor for as long as it lasts.
class Loan {
 public:
  Loan() : is_lent_(reserved()) { reserved().close(); }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    if (is_lent_) OutputFile::reserve_descriptor();
  }

 private:
  bool is_lent_;
};

}  // namespace

void OutputFile::reserve_descriptor() { reserved() = Descriptor(open("/", O_PATH | O_CLOEXEC)); }

bool OutputFile::is_stream(const std::string& path) {
  struct stat status {};
  return path == "-" || path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
         path.starts_with("/proc/self/fd/") ||
         (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

void OutputFile::fail(int error) const {
  throw Error(fmt::format("cannot write {}: {}", path_ == "-" ? "to standard output" : path_, errno_text(error)),
              fix_for(error));
}

OutputFile::OutputFile(std::string path, bool keep_previous) : path_(std::move(path)), keep_previous_(keep_previous) {
  if (path_ == "-") return;
  if (path_.empty()) fail(ENOENT);
  std::error_code ignored;
  if (std::filesystem::is_directory(path_, ignored)) fail(EISDIR);
  if (faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) != 0 && (errno != ENOENT || is_stream(path_))) fail(errno);
  if (is_stream(path_)) return;
  target_ = followed(path_);
  // A byte is written, so that a disk that is already full is found out now.
  const Loan loan;
  std::string probe;
  const bool has_room = write_all(create_beside(probe).get(), "\n");
  const int error = errno;
  unlink(probe.c_str());
  if (!has_room) fail(error);
}

Descriptor OutputFile::create_beside(std::string& name) const {
  name = fmt::format("{}/.prof-{}-{}.tmp", directory_name(target_), getpid(), now());
  Descriptor file(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) fail(errno);
  return file;
}

void OutputFile::write_to(int fd, const Producer& produce) const {
  produce([&](std::string_view piece) {
    // A reader that has seen enough, such as `head`, is no failure.
    if (!write_all(fd, piece) && errno != EPIPE) fail(errno);
  });
}

void OutputFile::write(const Producer& produce) {
  if (path_ == "-") return write_to(STDOUT_FILENO, produce);
  const Loan loan;
  if (target_.empty()) {
    const Descriptor stream(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY));
    if (!stream) fail(errno);
    return write_to(stream.get(), produce);
  }
  std::string temporary;
  Descriptor file = create_beside(temporary);
  try {
    if (struct stat old{}; stat(target_.c_str(), &old) == 0) fchmod(file.get(), old.st_mode & 0777);
    write_to(file.get(), produce);
    if (!file.close()) fail(errno);
    if (std::exchange(keep_previous_, false)) rename(target_.c_str(), (target_ + ".old").c_str());
    if (rename(temporary.c_str(), target_.c_str()) != 0) fail(errno);
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
}

}  // namespace prof
