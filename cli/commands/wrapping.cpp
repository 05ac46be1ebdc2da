#include "cli/commands/wrapping.h"

#include "cli/commands/commands.h"
#include "core/base/limits.h"

namespace prof {
namespace {

/// Whether the command line means to wrap a command, even if it is wrong in some other way.
bool wraps_command(Arguments arguments, const RecordOptions& options) {
  const auto separator = std::ranges::find(arguments, "--");
  return !options.plan.command.empty() || (separator != arguments.end() && std::next(separator) != arguments.end());
}

}  // namespace

int parse_and_run(bool (RecordOptions::*parse)(Arguments), int (*run)(const RecordOptions&, Console&),
                  Arguments arguments, Console& console) {
  RecordOptions options;
  try {
    if (!(options.*parse)(arguments)) return 0;
    if (!options.plan.command.empty()) exit_at_cpu_limit(kWrapperFailed);
    return run(options, console);
  } catch (const LaunchError& error) {
    console.error(error.what());
    return error.status();
  } catch (const std::exception& error) {
    if (!wraps_command(arguments, options)) throw;
    console.error(explain(error));
    return kWrapperFailed;
  }
}

JitSwitches switches_for(const Plan& plan) {
  return {plan.jit, plan.has_scope() ? std::vector<std::string>{} : plan.command};
}

Command::Options command_of(const Plan& plan, const JitSwitches& switches) {
  return {plan.has_scope() ? plan.command : switches.launch().command, {}, switches.launch().environment};
}

Target target_of(const RecordOptions& options, const Command::Options& command) {
  const Plan& plan = options.plan;
  const Timing& timing = options.delivery.timing;
  std::optional<Scope> scope;
  if (plan.has_scope()) scope = plan.cgroup ? Scope(*plan.cgroup) : Scope();
  return plan.command.empty() ? Target(plan.running, std::move(scope), timing.duration || timing.every)
                              : Target(command, std::move(scope));
}

int record_and_wait(Target& target, Console& console, const std::function<bool()>& record,
                    const std::function<void()>& on_wait) {
  bool has_succeeded = false;
  try {
    has_succeeded = record();
  } catch (const std::exception& failure) {
    if (!target.has_started()) throw;
    console.error(explain(failure));
  }
  if (!target.is_command()) return has_succeeded ? 0 : kFailed;
  for (bool has_exited = false; !has_exited;) {
    has_exited = target.has_exited();
    if (on_wait) on_wait();
    if (!has_exited) target.wait(now() + (on_wait ? 50 * kMillisecond : 3600 * kSecond));
  }
  return has_succeeded ? target.status().value_or(kWrapperFailed) : kWrapperFailed;
}

}  // namespace prof
