#include "core/deliver/after_write.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "core/base/descriptor.h"
#include "core/deliver/output_file.h"

namespace prof {
namespace {

/// Of the files that wait, and of those that have failed. --keep spares both.
constexpr size_t kLongestQueue = 100;

std::string mark_of(std::filesystem::path file) {
  return file.replace_filename(fmt::format(".{}.pending", file.filename().string()));
}

}  // namespace

void AfterWrite::keep_for_later(const std::string& path) {
  failed_.push_back(path);
  if (failed_.size() <= kLongestQueue) return;
  const auto written = [](const std::string& file) {
    std::error_code gone;
    return std::filesystem::last_write_time(file, gone);
  };
  const auto oldest = std::ranges::min_element(failed_, {}, written);
  on_error_(
      fmt::format("--after-write has failed on over {} files, and gives up on {}; run the command on that file "
                  "yourself, before any --keep removes it",
                  kLongestQueue, *oldest));
  unlink(mark_of(*oldest).c_str());
  failed_.erase(oldest);
  has_dropped_ = true;
}

void AfterWrite::fail(const std::string& path, std::string_view how, std::string_view detail) {
  on_error_(
      fmt::format("--after-write {} {}{}; {}", how, path, detail,
                  retries_ ? "it is tried again, by this prof or the next" : "run the command on that file yourself"));
  keep_for_later(path);
}

void AfterWrite::add(const std::string& path) {
  if (command_.empty() || OutputFile::is_stream(path)) return;
  if (retries_) Descriptor(open(mark_of(path).c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644)).close();
  waiting_.push_back(path);
  if (waiting_.size() > kLongestQueue) {
    fail(waiting_.front(), "is too far behind, and skips");
    waiting_.pop_front();
  }
  poll();
}

void AfterWrite::resume(const std::string& path) {
  if (access(mark_of(path).c_str(), F_OK) != 0) return;
  command_.empty() ? owed_.push_back(path) : keep_for_later(path);
}

void AfterWrite::start(const std::string& path) {
  const std::string argument = path.starts_with('-') ? "./" + path : path;
  HelperProgram::Call call{.arguments = command_, .output = STDERR_FILENO, .errors = STDERR_FILENO};
  if (std::ranges::count(command_, "{}") == 0) call.arguments.emplace_back("{}");
  std::ranges::replace(call.arguments, "{}", argument);
  running_ = std::make_unique<HelperProgram>(std::move(call));
  current_ = path;
  started_ = now();
}

// A fleet's machines fail together, and are not to come back together.
void AfterWrite::conclude(std::optional<bool> succeeded) {
  constexpr Nanoseconds kLongestBackOff = 300 * kSecond;
  const std::string failure = running_->failure();
  running_.reset();
  const std::string path = std::exchange(current_, {});
  if (succeeded == true) {
    if (retries_) unlink(mark_of(path).c_str());
    back_off_ = next_retry_ = 0;
    return;
  }
  if (is_retry_ || back_off_ == 0) {
    back_off_ = std::clamp(2 * back_off_, kSecond, kLongestBackOff);
    std::random_device random;
    next_retry_ = now() + std::uniform_int_distribution(back_off_ * 3 / 4, back_off_)(random);
  }
  if (is_retry_) return keep_for_later(path);
  succeeded ? fail(path, "failed on", fmt::format(" ({})", failure)) : fail(path, "was killed after ten minutes on");
}

// Each new file gets its first try at once. A success then brings on all that have failed.
bool AfterWrite::poll() {
  constexpr Nanoseconds kLongestRun = 600 * kSecond;
  for (;;) {
    if (running_) {
      const std::optional<bool> succeeded = running_->wait(0);
      if (!succeeded && now() - started_ < kLongestRun) return false;
      conclude(succeeded);
    }
    is_retry_ = waiting_.empty();
    if (is_retry_ && (!retries_ || failed_.empty() || now() < next_retry_)) return true;
    std::deque<std::string>& queue = is_retry_ ? failed_ : waiting_;
    const std::string path = std::move(queue.front());
    queue.pop_front();
    if (is_retry_ && access(path.c_str(), F_OK) != 0) {
      unlink(mark_of(path).c_str());
    } else {
      start(path);
    }
  }
}

void AfterWrite::give_up() {
  if (running_) waiting_.push_front(std::exchange(current_, {}));
  running_.reset();
  next_retry_ = INT64_MAX;
  for (const std::string& path : std::exchange(waiting_, {})) fail(path, "was interrupted before it had finished");
}

bool AfterWrite::still_needs(const std::string& path) const {
  const auto has_it = [&](const std::deque<std::string>& paths) { return std::ranges::count(paths, path) > 0; };
  return path == current_ || has_it(waiting_) || has_it(failed_) || has_it(owed_);
}

}  // namespace prof
