// The machine's own client for symbol servers, with its TLS stack, its certificates and its cache. `shared` loads the
// library. `portable` can load none, and runs debuginfod-find.
#pragma once

#include <functional>
#include <string>

namespace prof {

struct DebuginfodAnswer {
  std::string path;     ///< In the client's cache.
  std::string failure;  ///< Both are empty if no server has the file.
};

/// Until a download starts, `total` is 0 and `done` merely counts calls. Returns whether to go on; if not, the client
/// may not be used again.
using DebuginfodProgress = std::function<bool(long done, long total)>;
using DebuginfodClient = std::function<DebuginfodAnswer(const std::string& build_id, DebuginfodProgress)>;

/// Throws Error if the machine has none.
DebuginfodClient open_debuginfod_client();

}  // namespace prof
