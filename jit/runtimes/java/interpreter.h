// The code of the JVM's interpreter, and where in it the frame pointer is not the running method's.
#pragma once

#include "jit/runtimes/java/layout.h"

namespace prof::java {

/// It is generated once, in pieces, as the JVM starts.
class Interpreter {
 public:
  enum class Phase : uint8_t {
    kEntering,  ///< The frame pointer is still the caller's.
    kFilling,   ///< The frame has its record, but perhaps not yet its other slots.
    kRunning,
    kLeaving,  ///< The frame pointer is the caller's again.
  };

  /// The references must outlive it.
  Interpreter(const Layout& layout, const Architecture& architecture, RemoteMemory& memory)
      : layout_(layout), architecture_(architecture), memory_(memory) {}

  /// Reads the pieces that have been added. Returns whether they are all there.
  bool catch_up();
  bool contains(uint64_t address) const { return range_.contains({address}); }
  /// For an address that it contains.
  Phase phase_at(uint64_t address);

 private:
  struct Piece {
    uint64_t start = 0;
    std::vector<uint8_t> code;
    bool is_entry = false;
    std::vector<std::pair<uint64_t, Phase>> phases;  ///< Each from its address on; empty until they are needed.
  };

  void find_phases(Piece& piece) const;

  const Layout& layout_;
  const Architecture& architecture_;
  RemoteMemory& memory_;
  ProcessRange range_;
  std::vector<Piece> pieces_;
};

}  // namespace prof::java
