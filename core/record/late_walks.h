// Keeps the samples whose walk ended in generated code, to walk them again: runtimes flush their records seconds late.
#pragma once

#include <absl/functional/function_ref.h>

#include <deque>

#include "core/record/stack_resolver.h"
#include "core/source/held_sample.h"

namespace prof {

/// The samples are booked at once, so every view has them. One thread at a time may use it.
class LateWalks {
 public:
  bool wants(const SampleEvent& sample, const Walk& walk) const;
  /// The sample has been booked in `tally`, which it has to itself.
  void hold(const SampleEvent& sample, Nanoseconds time, const Process& process, const Walk& walk, uint32_t tally);
  /// Each tally now has the number at its entry of `places`.
  void renumber(std::span<const uint32_t> places) {
    for (Held& held : held_) held.tally = places[held.tally];
  }
  /// Lets go of them all, and calls `correct` for each that now gets further.
  void retry(StackResolver& resolver, absl::FunctionRef<void(uint32_t tally, const RawStack&)> correct);

 private:
  struct Held {
    HeldSample copy;
    AddressSpace space;
    uint32_t image = 0;
    uint32_t tally = 0;
    size_t depth = 0;  ///< Of the first walk.
  };

  std::deque<Held> held_;
  size_t bytes_ = 0;
};

}  // namespace prof
