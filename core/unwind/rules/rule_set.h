// The one copy of each rule, and what else is known about a pc that has one.
#pragma once

#include <unordered_set>

#include "core/machine/architecture.h"

namespace prof {

/// Tens of thousands of addresses share a few hundred rules, so each is stored once and stays in the CPU's cache.
class RuleSet {
 public:
  explicit RuleSet(const Architecture& architecture) : architecture_(architecture) {}

  const Architecture& architecture() const { return architecture_; }

  /// Gives a general rule the fastest kind that it allows. The result lasts as long as the set.
  const Rule* intern(Rule rule);

  const Rule* none() { return intern({.kind = Rule::Kind::kNone}); }
  const Rule* outermost() { return intern({.kind = Rule::Kind::kOutermost}); }
  /// The step along a frame record.
  const Rule* frame_pointer() { return intern(frame_record_rule(architecture_)); }

 private:
  struct Hash {
    size_t operator()(const Rule& rule) const;
  };

  const Architecture& architecture_;
  std::unordered_set<Rule, Hash> rules_;
};

/// What is known about one pc.
struct Site {
  /// If the pc is a return address: how it can have got onto the stack.
  enum class Arrival : uint8_t {
    kCall,     ///< A call or the kernel's signal delivery put it there.
    kPlanted,  ///< It is a function's first byte, as the makers of fibers put at the top of a new stack.
    kUnknown,
  };

  const Rule* rule = nullptr;
  Arrival arrival = Arrival::kCall;
  bool audited = false;
  bool is_landing = false;  ///< See exception_landing.h.

  /// A signal handler or a fiber returns to the first byte of a function, not to just after a call.
  bool is_first_byte() const { return (rule->interrupts && rule->switches_stack) || arrival == Arrival::kPlanted; }
};

}  // namespace prof
