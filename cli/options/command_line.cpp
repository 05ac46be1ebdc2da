#include "cli/options/command_line.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace prof {

CommandLine::CommandLine(const std::string& command, std::string synopsis)
    : command_(command), synopsis_(std::move(synopsis)), app_(std::make_unique<CLI::App>("", "prof " + command)) {}

CommandLine::~CommandLine() = default;

void CommandLine::flag(const std::string& names, const std::string& help, std::function<void()> take) {
  app_->add_flag_callback(names, std::move(take));
  help_.emplace_back(names, help);
}

void CommandLine::option(const std::string& names, const std::string& value_name, const std::string& help,
                         std::function<void(const std::string&)> take) {
  const auto take_all = [take = std::move(take)](const CLI::results_t& values) {
    for (const std::string& value : values) take(value);
    return true;
  };
  app_->add_option(names, take_all)->type_name(value_name)->take_all();
  help_.emplace_back(names + ' ' + value_name, help);
}

void CommandLine::files(const std::string& name, const std::string& help, std::vector<std::string>& paths) {
  option(name, "FILE...", help, [&paths](const std::string& path) { paths.push_back(path); });
  app_->get_option(name)->expected(1, -1)->allow_extra_args();
}

void CommandLine::operands(std::vector<std::string>& operands, bool is_command) {
  operands_ = &operands;
  app_->allow_extras()->prefix_command(is_command);
}

bool CommandLine::parse(Arguments arguments) {
  const std::string fix = fmt::format("see `prof {} --help`", command_);
  const auto separator = std::ranges::find(arguments, "--");
  std::vector<std::string> reversed(std::make_reverse_iterator(separator), arguments.rend());
  try {
    app_->parse(reversed);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}\nOptions:\n", synopsis_);
    help_.emplace_back("-h,--help", "show this help");
    for (auto& [names, help] : help_) {
      fmt::print("  {:<29} {}\n", names.starts_with("--") ? "    " + names : names.insert(3, " "), help);
    }
    fmt::print("\nThe manual is `man prof-{}`.\n", command_);
    return false;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what(), fix);
  }

  *operands_ = app_->remaining();
  const bool is_command = app_->get_prefix_command();
  for (const std::string& operand :
       std::span(*operands_).first(is_command && !operands_->empty() ? 1 : operands_->size())) {
    if (operand.size() > 1 && operand.starts_with('-')) throw UsageError("there is no option " + operand, fix);
  }
  // Once a command has begun, a later "--" is its own.
  const bool keeps_separator = separator == arguments.end() || (is_command && !operands_->empty());
  operands_->insert(operands_->end(), keeps_separator ? separator : std::next(separator), arguments.end());
  return true;
}

}  // namespace prof
