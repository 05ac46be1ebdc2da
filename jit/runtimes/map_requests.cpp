#include "jit/runtimes/map_requests.h"

namespace prof {

void MapRequests::ask(const ProcessView& process, Warnings& warnings) {
  constexpr Nanoseconds kLongestInterval =
      60 * kSecond;  // Each request starts a JVM, and pauses the target's compilers.
  HelperProgram::Call call = runtime_.map_request(process, warnings);
  next_ = now() + (call.arguments.empty() ? kSecond / 2 : interval_);
  if (call.arguments.empty()) return;
  asking_ = std::make_unique<HelperProgram>(std::move(call));
  interval_ = std::min(2 * interval_, kLongestInterval);
  is_wanted_ = false;
}

void MapRequests::poll(const ProcessView& process, Warnings& warnings) {
  if ((!asking_ || asking_->wait(0)) && is_wanted_ && now() >= next_) ask(process, warnings);
}

void MapRequests::finish(const ProcessView& process, Warnings& warnings) {
  constexpr Nanoseconds kPatience = 12 * kSecond;  // jcmd gives up by itself after 10.5 s, and then tidies up.
  if (asking_ && asking_->wait(kPatience) != true) return;
  if (is_wanted_) ask(process, warnings);
  if (asking_) asking_->wait(kPatience);
}

}  // namespace prof
