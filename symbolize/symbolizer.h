// From a Cut's raw frames to a Profile's named ones.
#pragma once

#include <memory>

#include "core/base/warnings.h"
#include "core/profile/cut.h"
#include "symbolize/naming.h"

namespace prof {

class NameSources;

/// One thread at a time may use it.
class Symbolizer {
 public:
  Symbolizer(NamingOptions options, Warnings& warnings);
  Symbolizer(const Symbolizer&) = delete;
  Symbolizer& operator=(const Symbolizer&) = delete;
  ~Symbolizer();

  /// Loads a module's names ahead of need, unless that would take a download. Null stands for the kernel.
  void prepare(const Module* module);
  /// Names each distinct address once, and lets go of the modules that the cut has released.
  Profile name(Cut cut);

 private:
  NamingOptions options_;
  std::unique_ptr<NameSources> sources_;
};

/// Gives every function the name that --full-names asks for.
void use_full_names(Profile& profile);

}  // namespace prof
