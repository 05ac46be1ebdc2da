// The names of the frames that have been read from runtimes, each stored once.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "core/profile/cut.h"

namespace prof {

/// Its ids stand for content and not for addresses, so they outlast the code, its process and any reuse of its memory.
/// One thread at a time may use it.
class ManagedFrames {
 public:
  /// A function, and the line that it is at; 0 if that is not known.
  struct Place {
    uint32_t function = 0;
    uint32_t line = 0;

    friend bool operator==(const Place&, const Place&) = default;
    template <class H>
    friend H AbslHashValue(H hash, const Place& place) {
      return H::combine(std::move(hash), place.function, place.line);
    }
  };

  /// `name` has the form that the runtime's `tidy` takes, or is shown as it is. 0 if the table is full.
  uint32_t function(const Runtime& runtime, std::string name, std::string file);
  /// For Frame::managed. Innermost first, and all but the last were inlined. 0 if there is none, if a function is 0, or
  /// if the table is full.
  uint32_t frame(std::span<const Place> places);

  std::vector<GeneratedCode> describe(uint32_t frame) const;
  size_t function_count() const { return functions_.size(); }

 private:
  using Named = std::tuple<const Runtime*, std::string, std::string>;
  /// A place, and the frame that it was inlined into, or 0.
  using Nested = std::pair<Place, uint32_t>;

  std::vector<const Named*> functions_{nullptr};
  std::map<Named, uint32_t> function_ids_;
  size_t text_size_ = 0;
  std::vector<Nested> frames_{Nested{{0, 0}, 0}};
  absl::flat_hash_map<Nested, uint32_t> frame_ids_;
};

}  // namespace prof
