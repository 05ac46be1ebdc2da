// A sample that has a copy of its bytes, and so can be kept.
#pragma once

#include <vector>

#include "core/source/events.h"

namespace prof {

class HeldSample {
 public:
  HeldSample(const SampleEvent& sample, Nanoseconds time) : event_{time, sample} {
    size_t size = 0;
    for_each_span(event_, [&](Bytes part) { size += part.size(); });
    bytes_.reserve(size);
    for_each_span(event_, [&](Bytes& part) {
      bytes_.insert(bytes_.end(), part.begin(), part.end());
      part = Bytes(bytes_).last(part.size());
    });
  }
  HeldSample(HeldSample&&) = default;
  HeldSample& operator=(HeldSample&&) = default;
  ~HeldSample() = default;

  const SampleEvent& sample() const { return std::get<SampleEvent>(event_.what); }
  Nanoseconds time() const { return event_.time; }
  size_t size() const { return bytes_.size(); }

 private:
  Event event_;
  std::vector<uint8_t> bytes_;
};

}  // namespace prof
