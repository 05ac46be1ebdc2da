// Declares a command's options and parses them. It keeps CLI11, which is slow to compile, in one file.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/profile/transform/pattern.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace prof {

using Arguments = std::span<const std::string>;

class CommandLine {
 public:
  /// `synopsis` is the start of the help text.
  CommandLine(const std::string& command, std::string synopsis);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  /// `names` is as in "-o,--output".
  void flag(const std::string& names, const std::string& help, std::function<void()> take);
  /// `take` is called for each use, in order.
  void option(const std::string& names, const std::string& value_name, const std::string& help,
              std::function<void(const std::string&)> take);
  /// An option that takes all the words up to the next, as a shell's pattern gives them.
  void files(const std::string& name, const std::string& help, std::vector<std::string>& paths);
  /// If `is_command`, the first operand ends the options.
  void operands(std::vector<std::string>& operands, bool is_command);

  /// False if it has printed the help instead. Throws UsageError.
  bool parse(Arguments arguments);

 private:
  std::string command_;
  std::string synopsis_;
  std::unique_ptr<CLI::App> app_;
  std::vector<std::string>* operands_ = nullptr;
  std::vector<std::pair<std::string, std::string>> help_;
};

// Each throws UsageError, naming `option`, if `text` is not what it should be.
int64_t parse_count(const std::string& option, const std::string& text, int64_t least, int64_t most);
/// "10s", "1.5m", "250ms", "2h", or a bare number of seconds.
Nanoseconds parse_duration(const std::string& option, const std::string& text, Nanoseconds least = kMillisecond);
/// From 0 to 100, with or without a percent sign.
double parse_percent(const std::string& option, const std::string& text);
/// Adds those of a list with commas.
void parse_pids(const std::string& option, std::string_view list, std::vector<int32_t>& pids);
Pattern parse_pattern(const std::string& text);
/// A program and its arguments, split at blanks outside quotes. Nothing is expanded.
std::vector<std::string> parse_command(const std::string& option, std::string text);
/// "4096", "16K" or "1MiB".
int64_t parse_size(const std::string& option, const std::string& text, int64_t least, int64_t most);

}  // namespace prof
