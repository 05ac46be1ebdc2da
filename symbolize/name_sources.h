// Loads what naming will need while the recording is still running, so that the answer does not wait for it.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <thread>

#include "core/binary/module_table.h"
#include "symbolize/binary_names.h"
#include "symbolize/kernel_symbols.h"

namespace prof {

class NameSources {
 public:
  NameSources(const NamingOptions& options, Warnings& warnings)
      : options_(options), warnings_(warnings), debug_files_(options, warnings) {}
  NameSources(const NameSources&) = delete;
  NameSources& operator=(const NameSources&) = delete;
  ~NameSources() { stop_loading(); }

  /// Any thread may call this. Null stands for the kernel.
  void load_soon(const Module* module);
  /// Waits for the load in hand, and drops the rest. After this, one thread may call the functions below.
  void stop_loading();

  BinaryNames& of(const Module& module);
  std::string_view kernel_symbol_at(uint64_t address);
  void forget(const Module& module);

 private:
  void load_queued();
  KernelSymbols& kernel();
  BinaryNames& load(const Module& module);

  const NamingOptions& options_;
  Warnings& warnings_;
  DebugFiles debug_files_;
  std::map<uint32_t, BinaryNames> binaries_;
  std::optional<KernelSymbols> kernel_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<const Module*> queued_;
  bool stopped_ = false;
  std::thread loader_;
};

}  // namespace prof
