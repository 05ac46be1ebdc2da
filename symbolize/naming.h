// What naming an address takes and gives.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/base/clock.h"

namespace prof {

struct NamingOptions {
  // With both off, no DWARF is read.
  bool inlines = true;
  bool lines = true;
  std::vector<std::string> debug_dirs;
  bool debuginfod = false;
  Nanoseconds debuginfod_patience = 10 * kSecond;
  /// Called often, on the thread that asked for the names, with what is being done. Once it returns false, whatever is
  /// left is named from symbol tables alone.
  std::function<bool(const std::string& activity)> on_progress;
};

/// One function, real or inlined, that an address lies in.
struct SourceFrame {
  std::string name;
  std::string system_name;  ///< Empty if `name` is only a stand-in such as libfoo.so+0x1a40.
  std::string file;
  uint32_t line = 0;
};

/// Innermost first. The last is the real function.
using SourceFrames = std::vector<SourceFrame>;

}  // namespace prof
