// Reads the files of spans that the target writes, as far as they have got, and hands their spans to the profiles.
#pragma once

#include "core/base/warnings.h"
#include "core/profile/cut.h"

namespace prof {

/// One thread at a time may use it.
class SpanLog {
 public:
  /// `warnings` must outlive it.
  explicit SpanLog(Warnings& warnings) : warnings_(warnings) {}

  void follow(std::vector<MarkerFile> files);
  /// Gives `profile` those that the occasion calls for. A span belongs to the period in which it is read.
  void add_to(Profile& profile, Occasion occasion);

 private:
  struct Tail {
    MarkerFile marker;
    off_t offset = 0;
    size_t lines = 0;
    bool has_warned = false;
  };

  void read(Tail& tail, bool is_last);
  void parse(Tail& tail, std::string_view text);

  Warnings& warnings_;
  std::vector<Tail> tails_;
  Nanoseconds start_ = 0;         ///< Of the recording.
  std::vector<NamedSpan> spans_;  ///< Of this period, with monotonic times.
  size_t checkpointed_ = 0;
};

}  // namespace prof
