// Rules for code that is in no file, worked out from the bytes of the running process.
#pragma once

#include <functional>

#include "core/base/address.h"
#include "core/base/bounded_cache.h"
#include "core/base/clock.h"
#include "core/unwind/rules/rule_set.h"

namespace prof {

/// Copies the target's memory into `out`, as far as it can be read, and returns the count of bytes.
using MemoryReader = std::function<size_t(ProcessAddress address, std::span<uint8_t> out)>;

/// For one process image. Such code comes and goes, so a rule is kept only while the bytes around its pc stay the same.
/// Pages that have been read remain of use after the process has gone. One thread at a time may use it.
class AnonymousRules {
 public:
  using Window = std::array<uint8_t, 32>;

  explicit AnonymousRules(RuleSet& rules) : architecture_(rules.architecture()), rules_(rules) {}

  Site site(ProcessAddress pc, bool is_return_address, const MemoryReader& memory, Nanoseconds time);

  /// False only if the bytes before `address` can be read and are no call.
  bool may_follow_call(ProcessAddress address, const MemoryReader& memory, Nanoseconds time);

  /// Fills `window` from `address` on, and returns the part that could be read.
  Bytes read(ProcessAddress address, Window& window, const MemoryReader& memory, Nanoseconds time);

  bool is_large() const { return pages_.size() > 128 || sites_.size() > 4096; }

 private:
  static constexpr size_t kPageSize = 4096;  ///< The smallest that there is. Larger pages are read in such pieces.

  struct Page {
    std::vector<uint8_t> bytes;  ///< Empty if it has never been readable.
    std::optional<Nanoseconds> read_for;
  };
  struct Known {
    Site site;
    Window around{};
  };

  const Architecture& architecture_;
  RuleSet& rules_;
  BoundedCache<uint64_t, Page> pages_{4096};
  BoundedCache<uint64_t, Known> sites_{100'000};
};

}  // namespace prof
