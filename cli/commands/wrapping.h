// What the commands that may wrap another share: starting it, and exiting as it did.
#pragma once

#include "cli/options/record_options.h"
#include "cli/terminal/console.h"
#include "core/deliver/session.h"

namespace prof {

/// Parses and runs. A failure that concerns a wrapped command becomes a status of prof's own.
int parse_and_run(bool (RecordOptions::*parse)(Arguments), int (*run)(const RecordOptions&, Console&),
                  Arguments arguments, Console& console);

/// A command gets no JIT switches if it only says how long a cgroup or the machine is recorded.
JitSwitches switches_for(const Plan& plan);
Command::Options command_of(const Plan& plan, const JitSwitches& switches);
/// Throws Error.
Target target_of(const RecordOptions& options, const Command::Options& command);

/// Calls `record`, which returns whether all has gone well, and then waits for the command: whoever waits for prof is
/// waiting for that. Meanwhile `on_wait` is called many times a second, if there is one. Returns prof's exit status.
int record_and_wait(Target& target, Console& console, const std::function<bool()>& record,
                    const std::function<void()>& on_wait = {});

}  // namespace prof
