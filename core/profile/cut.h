// What a recording hands over, before it has names. It is a value: the recorder goes on without it.
#pragma once

#include "core/base/descriptor.h"
#include "core/profile/profile.h"

namespace prof {

struct Module;
struct Runtime;

struct RawFrame {
  enum class Kind : uint8_t {
    kFile,       ///< `owner` is a module's id. `address` is an ELF address, or a file offset if the file is unreadable.
    kKernel,     ///< `address` is the kernel's own.
    kAnonymous,  ///< `owner` is a process image's id, and `address` lies in that process.
    kManaged,    ///< `address` is an id in ManagedFrames.
    kLabel,      ///< `address` is an index into kLabels.
  };
  static constexpr std::array kLabels{kWaitingLabel, kWakingLabel, kEarlierLabel, kOutsideLabel};

  static constexpr RawFrame of_label(std::string_view label) {
    return {.address = static_cast<uint64_t>(std::ranges::find(kLabels, label) - kLabels.begin()),
            .kind = Kind::kLabel};
  }

  /// Within the instruction that was running: for a caller, one less than the return address.
  uint64_t address = 0;
  uint32_t owner = 0;
  Kind kind = Kind::kFile;

  friend bool operator==(const RawFrame&, const RawFrame&) = default;
  template <class H>
  friend H AbslHashValue(H hash, const RawFrame& frame) {
    return H::combine(std::move(hash), frame.address, uint64_t{frame.owner} << 8 | static_cast<uint8_t>(frame.kind));
  }
};

/// What a runtime has said of the code at one address, from `since` on.
struct GeneratedCode {
  Nanoseconds since = 0;
  const Runtime* runtime = nullptr;  ///< Null if it is none that prof knows.
  std::string name;                  ///< Empty if it has said nothing.
  std::string file;
  uint32_t line = 0;
};
/// In the order of time. The first holds from the start.
using CodeHistory = std::vector<GeneratedCode>;

/// Why a cut is made, which decides what is in it and where it goes.
enum class Occasion : uint8_t {
  // These hold no samples.
  kStart,  ///< --delay is over.
  kPause,
  kResume,
  // These hold what is new since the previous cut.
  kRecent,     ///< For a live view.
  kIncrement,  ///< To be added to the latest checkpoint.
  // This takes out of the recording what cannot change any more, if that is worth it, and is otherwise empty.
  kPart,
  // These hold all that has not gone into an earlier period or part.
  kCheckpoint,
  kSave,  ///< A live view's user has asked for it.
  kPeriod,
  kSnapshot,  ///< Of the heap. Delivery makes those of --last from periods.
  kBeside,    ///< The CPU profile that goes with a heap profile.
  kEnd,
};

constexpr bool has_samples(Occasion occasion) { return occasion > Occasion::kResume; }
constexpr bool is_checkpoint(Occasion occasion) {
  return occasion == Occasion::kIncrement || occasion == Occasion::kCheckpoint;
}
/// Whether its profile is one that no later one will replace.
constexpr bool is_final(Occasion occasion) { return occasion >= Occasion::kPeriod; }

/// A file of spans that a process has mapped.
struct MarkerFile {
  std::shared_ptr<const Descriptor> file;
  std::string path;
  int32_t pid = 0;
  int32_t tid = 0;        ///< 0 unless its name has one.
  Nanoseconds shift = 0;  ///< From the process's clock to prof's.
};

struct Cut {
  Occasion occasion = Occasion::kEnd;
  bool is_wanted = false;                ///< Of a period with --last: a snapshot is to be written, up to its end.
  Nanoseconds end = 0;                   ///< Monotonic.
  std::vector<MarkerFile> marker_files;  ///< Those found since the previous cut.
  /// Its stacks are of `frames` and not of locations, and the times in its log are monotonic.
  Profile profile;
  Nanoseconds start = 0;  ///< Monotonic.
  std::vector<RawFrame> frames;
  absl::flat_hash_map<uint32_t, CodeHistory> generated;  ///< For each anonymous frame.
  /// For each managed frame, innermost first. All but the last were inlined.
  absl::flat_hash_map<uint32_t, std::vector<GeneratedCode>> managed;
  absl::flat_hash_map<uint32_t, const Module*> modules;  ///< By id. They last until a later cut releases them.
  const Module* program = nullptr;                       ///< The executable that has the most samples.
  /// The files that neither this cut nor any later one can need.
  std::vector<std::shared_ptr<const Module>> released;
};

}  // namespace prof
