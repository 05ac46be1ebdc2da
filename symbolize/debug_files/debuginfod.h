// Fetches debug files from the servers in DEBUGINFOD_URLS. Nothing else in prof uses the network.
#pragma once

#include <memory>

#include "core/base/warnings.h"
#include "core/binary/elf_file.h"
#include "symbolize/debug_files/debuginfod_client.h"
#include "symbolize/naming.h"

namespace prof {

/// One thread at a time may use it.
class Debuginfod {
 public:
  Debuginfod(const NamingOptions& options, Warnings& warnings);

  /// Null if no server has it. Once the servers have failed, they are not asked again.
  std::unique_ptr<ElfFile> fetch(const std::string& build_id, const std::string& label);

 private:
  bool goes_on(long done, long total);

  const NamingOptions& options_;
  Warnings& warnings_;
  DebuginfodClient client_;
  std::string label_;
  long done_ = 0;
  Nanoseconds started_ = 0;
  Nanoseconds last_advance_ = 0;
  std::string abandoned_;  ///< Why, if it has been.
};

}  // namespace prof
