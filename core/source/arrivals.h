// Attaches a sampler to the processes that a selection comes to hold, and that have not inherited its events.
#pragma once

#include <set>

#include "core/base/error.h"
#include "core/base/warnings.h"
#include "core/process/selection.h"
#include "core/source/sampler.h"

namespace prof {

/// Those are children that were born during the attach, and whatever gets a wanted name later. It reports each with an
/// ArrivalEvent. All other events pass through.
class Arrivals final : public EventSource, EventSource::Sink {
 public:
  /// `source` has the events of `sampler`. The references must outlive it.
  Arrivals(EventSource& source, Sampler& sampler, const Selection& selection, Warnings& warnings)
      : source_(source), sampler_(sampler), selection_(selection), warnings_(warnings) {}

  /// Attaches to the first processes, and returns those that it could. Throws Error if that is none, or not all that
  /// were given by their pids.
  std::vector<int32_t> attach(std::span<const int32_t> pids);

  void wait(Nanoseconds timeout) override;
  void wake() override { source_.wake(); }
  void drain(EventSource::Sink& sink) override;
  void flush(EventSource::Sink& sink) override;
  void finish(EventSource::Sink& sink) override { source_.finish(sink); }

 private:
  void take(Event&& event) override;
  bool has_room() override { return sink_->has_room(); }
  bool try_to_attach(int32_t pid);

  EventSource& source_;
  Sampler& sampler_;
  const Selection& selection_;
  Warnings& warnings_;
  EventSource::Sink* sink_ = nullptr;
  std::set<int32_t> known_;  ///< Followed, or refused.
  std::optional<Error> first_refusal_;
  Nanoseconds next_look_ = 0;
};

}  // namespace prof
