// Puts off Ctrl-Z and the terminal's other stops while prof holds a thread, which would otherwise stay stopped with it.
#pragma once

namespace prof {

/// False if a stop is wanted: nothing more may then be taken hold of. Either way, call allow_job_stops() once nothing
/// is held.
bool defer_job_stops();
/// A stop that was put off happens here.
void allow_job_stops();

}  // namespace prof
