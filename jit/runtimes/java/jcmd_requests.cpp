#include "jit/runtimes/java/jcmd_requests.h"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "core/base/text.h"
#include "core/process/helper_program.h"
#include "core/process/procfs.h"

namespace prof::java {
namespace {

/// The folder two levels above a JDK's program.
std::string home_of(const std::string& program) {
  std::error_code ignored;
  return std::filesystem::canonical(program, ignored).parent_path().parent_path();
}

/// jcmd knocks with SIGQUIT. That would kill a JVM that has no handler for it yet, and one that refuses to be attached
/// to would print its threads on standard output.
bool is_safe_to_ask(const ProcessView& process) {
  const uint64_t handled = parse_integer<uint64_t>(status_field(process.pid, "SigCgt").value_or(""), 16).value_or(0);
  const bool is_listening =
      faccessat(process.tmp->get(), fmt::format(".java_pid{}", process.own_pid).c_str(), F_OK, 0) == 0;
  const bool has_listener_thread = std::ranges::any_of(list_threads(process.pid), [&](int32_t tid) {
    return thread_name(process.pid, tid).starts_with("Signal Dispatch");
  });
  return is_listening || ((handled >> (SIGQUIT - 1) & 1) != 0 && has_listener_thread && !refuses_attachment(process));
}

/// Nothing, if it cannot be asked now.
HelperProgram::Call map_request(const ProcessView& process, Warnings& warnings) {
  std::string jcmd = find_program("jcmd");
  // A program from another user's JDK is not run with this user's rights.
  if (jcmd.empty() && process.users.size() == 1)
    jcmd = find_program(home_of(fmt::format("/proc/{}/exe", process.pid)) + "/bin/jcmd");
  if (!is_safe_to_ask(process)) return {};
  if (jcmd.empty()) {
    warnings.add(
        "jcmd is missing, so a JVM that is still running or is killed gives no names; install a JDK, and put jcmd in "
        "PATH");
    return {};
  }
  // jcmd is a JVM too, and would load the agents, bind the ports and overwrite the logs that are meant for the target.
  return {{jcmd, "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", std::to_string(process.pid), "Compiler.perfmap"},
          {"JAVA_TOOL_OPTIONS=", "_JAVA_OPTIONS=", "JDK_JAVA_OPTIONS="}};
}

class JcmdRequests final : public MapRequests {
 public:
  explicit JcmdRequests(Nanoseconds first) : next_(first) {}

  bool can_ask(const ProcessView& process) override {
    Warnings ignored;
    return !map_request(process, ignored).arguments.empty();
  }

  void ask_again_by(Nanoseconds time) override { next_ = std::min(next_, time); }

  void poll(const ProcessView& process, Warnings& warnings) override {
    if ((!asking_ || asking_->wait(0)) && is_wanted_ && now() >= next_) ask(process, warnings);
  }

  void finish(const ProcessView& process, Warnings& warnings) override {
    constexpr Nanoseconds kPatience = 12 * kSecond;  // jcmd gives up by itself after 10.5 s, and then tidies up.
    if (asking_ && asking_->wait(kPatience) != true) return;
    if (is_wanted_) ask(process, warnings);
    if (asking_) asking_->wait(kPatience);
  }

  bool has_asked() const override { return asking_ != nullptr; }

 private:
  void ask(const ProcessView& process, Warnings& warnings) {
    // Each request starts a JVM, and pauses the target's compilers.
    constexpr Nanoseconds kLongestInterval = 60 * kSecond;
    HelperProgram::Call call = map_request(process, warnings);
    next_ = now() + (call.arguments.empty() ? kSecond / 2 : interval_);
    if (call.arguments.empty()) return;
    asking_ = std::make_unique<HelperProgram>(std::move(call));
    interval_ = std::min(2 * interval_, kLongestInterval);
    is_wanted_ = false;
  }

  Nanoseconds next_;
  Nanoseconds interval_ = 2 * kSecond;
  std::unique_ptr<HelperProgram> asking_;
};

}  // namespace

std::unique_ptr<MapRequests> jcmd_requests(Nanoseconds born) { return std::make_unique<JcmdRequests>(born + kSecond); }

bool refuses_attachment(const ProcessView& process) {
  constexpr size_t kLargestOptions = 1 << 20;
  const auto refuses = [](const std::string& text) {
    return text.find("+DisableAttachMechanism") != std::string::npos;
  };
  std::string words = process.arguments + process.environment;
  if (refuses(words)) return true;
  std::ranges::replace(words, '\0', ' ');
  for (std::string_view rest = words; !rest.empty();) {
    std::string_view word = take_word(rest);
    for (const std::string_view mark : {"-XX:VMOptionsFile=", "-XX:Flags=", "@"}) {
      if (word.find(mark) == std::string_view::npos) continue;
      word.remove_prefix(word.find(mark) + mark.size());
      const Descriptor file =
          open_regular_file(fmt::format("/proc/{}/{}{}", process.pid, word.starts_with('/') ? "root" : "cwd/", word));
      if (file && refuses(read_all(file.get(), kLargestOptions).value_or(""))) return true;
    }
  }
  return false;
}

}  // namespace prof::java
