#include "symbolize/debug_files/debuginfod_client.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/base/descriptor.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/process/helper_program.h"

namespace prof {
namespace {

/// What follows the last `mark` near the end of `file`, on its line.
std::string latest_after(std::string_view mark, const Descriptor& file) {
  constexpr off_t kTail = 8192;
  std::string tail(kTail, '\0');
  const off_t start = std::max<off_t>(lseek(file.get(), 0, SEEK_END) - kTail, 0);
  tail.resize(static_cast<size_t>(std::max<ssize_t>(pread(file.get(), tail.data(), tail.size(), start), 0)));
  const size_t found = tail.rfind(mark);
  std::string_view rest = found == std::string::npos ? "" : std::string_view(tail).substr(found + mark.size());
  return std::string(take_until(rest, '\n'));
}

DebuginfodAnswer run_client(const std::string& program, const std::string& build_id,
                            const DebuginfodProgress& goes_on) {
  const Descriptor output = memory_file({});
  const Descriptor errors = memory_file({});
  fcntl(errors.get(), F_SETFL, O_APPEND);
  HelperProgram client({.arguments = {program, "--verbose", "debuginfo", build_id},
                        .settings = {"LC_ALL=C"},
                        .output = output.get(),
                        .errors = errors.get()});
  while (!client.wait(100 * kMillisecond).has_value()) {
    const std::string progress = latest_after("Progress ", errors);  // As in "Progress 1024 / 4096".
    std::string_view words = progress;
    const long done = parse_integer<long>(take_word(words)).value_or(0);
    take_word(words);
    if (!goes_on(done, parse_integer<long>(take_word(words)).value_or(0))) return {};
  }
  if (client.failure().empty()) {
    lseek(output.get(), 0, SEEK_SET);
    return {.path = std::string(trimmed(read_all(output.get(), 1 << 16).value_or("")))};
  }
  const std::string reason = printable(latest_after("Server query failed: ", errors));
  return {.failure = reason == "No such file or directory" ? "" : reason.empty() ? client.failure() : reason};
}

}  // namespace

DebuginfodClient open_debuginfod_client() {
  const std::string program = find_program("debuginfod-find");
  if (program.empty()) {
    throw Error("--debuginfod needs the program debuginfod-find, which is missing",
                "install it (Debian: debuginfod; Fedora: elfutils-debuginfod-client)");
  }
  return std::bind_front(run_client, program);
}

}  // namespace prof
