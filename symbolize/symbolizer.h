// From a Recording's raw frames to a Profile's named ones.
#pragma once

#include <memory>

#include "core/base/warnings.h"
#include "core/binary/module_table.h"
#include "core/profile/recording.h"
#include "symbolize/naming.h"

namespace prof {

class JitCode;
class NameSources;

class Symbolizer {
 public:
  Symbolizer(NamingOptions options, Warnings& warnings);
  Symbolizer(const Symbolizer&) = delete;
  Symbolizer& operator=(const Symbolizer&) = delete;
  ~Symbolizer();

  /// Starts loading a module's names in the background; null stands for the kernel. Any thread may call it.
  void prepare(const Module* module);
  /// Before the module goes.
  void forget(const Module& module);

  struct Subject {
    const Recording& recording;
    const ModuleTable& modules;
    const JitCode& generated;
    /// By tally. If null, each sample gets two values: its count and its weight.
    const std::vector<std::vector<int64_t>>* values = nullptr;
    /// Called once `generated` may change again, which is before the slow part.
    std::function<void()> on_generated_read;
  };

  /// Names each distinct address once. Saying what the values are is left to the caller, like the rest of the profile's
  /// header.
  Profile name(const Subject& subject);

 private:
  NamingOptions options_;
  std::unique_ptr<NameSources> sources_;
};

/// Gives every function the name that --full-names asks for.
void use_full_names(Profile& profile);

}  // namespace prof
