// The commands. Each takes the arguments after its name and returns prof's exit status.
#pragma once

#include "cli/options/command_line.h"
#include "cli/terminal/console.h"

namespace prof {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;
/// prof's own failure while it wraps a command, whose statuses 1 and 2 are its own.
constexpr int kWrapperFailed = 125;

int run_record(Arguments arguments, Console& console);
int run_heap(Arguments arguments, Console& console);
int run_report(Arguments arguments, Console& console);
int run_diff(Arguments arguments, Console& console);
int run_check(Arguments arguments, Console& console);
int run_dump(Arguments arguments, Console& console);
int run_doctor(Arguments arguments, Console& console);
int run_top(Arguments arguments, Console& console);

}  // namespace prof
