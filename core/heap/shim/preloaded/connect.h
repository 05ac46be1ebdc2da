// How the preloaded shim finds prof.
#pragma once

namespace prof::shim {

/// Fills in the connection, but for its recipe. Its ring stays null unless the environment names one that serves.
void connect(char** environment);

}  // namespace prof::shim
