// The symbols and debug information of each file, loaded once.
#pragma once

#include <map>

#include "core/binary/module_table.h"
#include "symbolize/binary_names.h"
#include "symbolize/kernel_symbols.h"

namespace prof {

class NameSources {
 public:
  NameSources(const NamingOptions& options, Warnings& warnings)
      : options_(options), warnings_(warnings), debug_files_(options, warnings) {}

  BinaryNames& load(const Module& module);
  KernelSymbols& kernel() { return kernel_ ? *kernel_ : kernel_.emplace(options_.kernel); }

  // These load too, and warn of what they lack.
  BinaryNames& of(const Module& module);
  std::string_view kernel_symbol_at(uint64_t address);

  void forget(const Module& module) { binaries_.erase(module.id); }

 private:
  const NamingOptions& options_;
  Warnings& warnings_;
  DebugFiles debug_files_;
  std::map<uint32_t, BinaryNames> binaries_;
  std::optional<KernelSymbols> kernel_;
};

}  // namespace prof
