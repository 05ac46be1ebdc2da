#include "core/deliver/after_write.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "core/deliver/output_file.h"

namespace prof {

void AfterWrite::fail(const std::string& path, std::string_view how, std::string_view detail) {
  constexpr size_t kMostSpared = 100;
  const bool is_spared = failed_.size() < kMostSpared;
  on_error_(fmt::format("--after-write {} {}{}; run the command on that file yourself{}", how, path, detail,
                        is_spared ? "" : ", before any --keep removes it"));
  if (is_spared) failed_.push_back(path);
}

void AfterWrite::add(const std::string& path) {
  constexpr size_t kLongestQueue = 100;  // Waiting files are spared by --keep.
  if (command_.empty() || OutputFile::is_stream(path)) return;
  waiting_.push_back(path);
  if (waiting_.size() > kLongestQueue) {
    fail(waiting_[1], "is too far behind, and skips");
    waiting_.erase(waiting_.begin() + 1);
  }
  poll();
}

void AfterWrite::start(const std::string& path) {
  const std::string argument = path.starts_with('-') ? "./" + path : path;
  HelperProgram::Call call{.arguments = command_, .output = STDERR_FILENO, .errors = STDERR_FILENO};
  if (std::ranges::count(command_, "{}") == 0) call.arguments.emplace_back("{}");
  std::ranges::replace(call.arguments, "{}", argument);
  running_ = std::make_unique<HelperProgram>(std::move(call));
  started_ = now();
}

bool AfterWrite::poll() {
  constexpr Nanoseconds kLongestRun = 600 * kSecond;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    if (!running_) start(waiting_.front());
    const std::optional<bool> succeeded = running_->wait(0);
    if (!succeeded && now() - started_ < kLongestRun) return false;
    if (!succeeded) fail(waiting_.front(), "was killed after ten minutes on");
    if (succeeded == false) fail(waiting_.front(), "failed on", fmt::format(" ({})", running_->failure()));
    running_.reset();
  }
  return true;
}

void AfterWrite::give_up() {
  running_.reset();
  for (const std::string& path : std::exchange(waiting_, {})) fail(path, "was interrupted before it had finished");
}

bool AfterWrite::still_needs(const std::string& path) const {
  return std::ranges::count(waiting_, path) + std::ranges::count(failed_, path) > 0;
}

}  // namespace prof
