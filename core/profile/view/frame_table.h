// The frames that a view shows, each once: what every output that draws stacks starts from.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>

#include "core/profile/profile.h"
#include "core/profile/view/view.h"

namespace prof {

struct ShownFrame {
  enum class Kind : uint8_t { kNative, kInlined, kJit, kKernel, kLabel, kProcess };
  static constexpr std::array<std::string_view, 6> kKindNames = {"native", "inlined", "jit",
                                                                 "kernel", "label",   "process"};

  std::string name;
  std::string_view module;
  std::string_view file;
  uint32_t line = 0;  ///< Its site's, or of those that it was seen at, the one with the most samples; 0 if unknown.
  Kind kind = Kind::kNative;

  std::string_view kind_name() const { return kKindNames[static_cast<size_t>(kind)]; }
};

/// It points into the profile.
class FrameTable {
 public:
  FrameTable(const Profile& profile, const View& view);

  const std::vector<ShownFrame>& frames() const { return frames_; }
  /// Replaces `stack` with the sample's frames, from its process to its leaf.
  void list(const Sample& sample, std::vector<uint32_t>& stack) const;
  /// Outermost first.
  std::span<const uint32_t> frames_of(uint32_t location) const {
    return std::span(location_frames_)
        .subspan(first_frame_[location], first_frame_[location + 1] - first_frame_[location]);
  }
  /// Fills in `line`.
  void find_lines(const Profile& profile);

 private:
  uint32_t add(ShownFrame frame);
  void add_threads(const Profile& profile, const View& view);

  const StackTable& stacks_;
  bool by_name_alone_;
  bool by_site_;
  uint32_t seam_ = kNoIndex;
  std::vector<ShownFrame> frames_;
  absl::flat_hash_map<std::tuple<std::string, std::string_view, ShownFrame::Kind, std::string_view, uint32_t>, uint32_t>
      known_;
  std::vector<std::vector<uint32_t>> thread_frames_;
  std::vector<uint32_t> location_frames_;
  std::vector<uint32_t> first_frame_;
};

}  // namespace prof
