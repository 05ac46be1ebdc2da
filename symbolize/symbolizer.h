// From a Recording's raw frames to a Profile's named ones.
#pragma once

#include <memory>

#include "core/base/warnings.h"
#include "core/elf/module_table.h"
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

  /// Names each distinct address once. Every sample gets two values, its count and its weight; saying what they are
  /// is left to the caller, like the rest of the profile's header.
  Profile name(const Recording& recording, const ModuleTable& modules, const JitCode& generated);

 private:
  NamingOptions options_;
  std::unique_ptr<NameSources> sources_;
};

/// Gives every function the name that --full-names asks for.
void use_full_names(Profile& profile);

}  // namespace prof
