// What naming an address takes and gives.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/base/clock.h"

namespace prof {

/// The kernel of a recording that is over.
struct RecordedKernel {
  std::string build_id;  ///< Empty if it is not known.
  /// A symbol, and where that was: the kernel is at another address after each boot.
  std::string anchor;
  uint64_t anchor_address = 0;
  std::string symbols_copy;  ///< Where a copy of its kallsyms may be.
  bool may_be_this_boot = false;
};

struct NamingOptions {
  // With both off, no DWARF is read.
  bool inlines = true;
  bool lines = true;
  std::vector<std::string> debug_dirs;
  std::optional<RecordedKernel> kernel;  ///< If it may not be the running one.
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
  uint32_t start_line = 0;  ///< The function's.
};

/// Innermost first. The last is the real function.
using SourceFrames = std::vector<SourceFrame>;

}  // namespace prof
