// The agent that prof carries, and where its parts lie once it is in a process.
#pragma once

#include "core/binary/module_table.h"
#include "core/heap/wire.h"

namespace prof {

/// Offsets count from the start of its code. Its variables follow that, and then the ring.
struct AgentImage {
  /// Of everything in that area.
  static constexpr uint64_t kAlignment = 64 << 10;

  /// Throws Error if the build has gone wrong.
  static const AgentImage& carried();

  Bytes file;
  std::string name;  ///< For a memfd. It has the build id.
  std::string path;  ///< As a process's mappings then show it.
  uint64_t code_size = 0;
  uint64_t ring = 0;
  uint64_t connection = 0;
  uint64_t mode = 0;
  uint64_t patches = 0;
  wire::Handlers handlers{};

  /// Where it is among a process's mappings, if it is.
  std::optional<ProcessAddress> find_in(std::span<const MappedFile> mappings) const;
};

}  // namespace prof
