// The generated code of every process in a recording.
#pragma once

#include "core/process/process_table.h"
#include "core/profile/cut.h"
#include "jit/runtimes/map_requests.h"
#include "jit/runtimes/switches.h"

namespace prof {

/// A recording that is over. Its processes are neither looked at nor asked, and their files are left alone.
struct PastRecording {
  bool is_monotonic = false;  ///< Its times are on the clock that jitdumps use.
  Nanoseconds ended = 0;      ///< Since the Unix epoch; 0 if that is not known.
};

/// One thread at a time may use it.
class JitCode final : public JitUnwindInfo {
 public:
  /// The references must outlive it.
  JitCode(JitSwitches& switches, Warnings& warnings, std::optional<PastRecording> past = std::nullopt)
      : switches_(switches), warnings_(warnings), past_(past) {}

  /// A process's mappings have been read from /proc, since there are no records of them or some were lost.
  void on_listed(const Process& process, std::span<const MappedFile> mappings);
  void on_fork(const Process& child, const Process& parent, Nanoseconds time);
  void on_exec(const Process& process, Nanoseconds time);
  void on_mapping(const Process& process, const MapEvent& mapping);
  void on_sample(const Process& process, bool has_generated_code);
  void on_exit(int32_t pid);
  /// Call it before each batch of events.
  void poll();
  FrameConventions conventions_of(uint32_t image) const override;
  const Rule* rule_at(uint32_t image, ProcessAddress address, Nanoseconds time, RuleSet& rules) override;

  /// Like poll(), however recent that was.
  void read_files();
  /// For the runtimes that write their map only on request.
  void ask_again_by(Nanoseconds time);
  /// Drops what only samples from before `time` could need.
  void release_before(Nanoseconds time, const ProcessTable& processes);
  /// Reads the files of the processes that are still running a last time.
  void finish();

  /// For each of `frames` that is in no file, by its index.
  absl::flat_hash_map<uint32_t, CodeHistory> histories_of(std::span<const RawFrame> frames) const;
  /// For each runtime that took a fair share of the samples and named nothing, how to get names from it.
  std::vector<std::string> hints() const;
  /// Of the latest process of each runtime, end to end.
  std::string environments() const;

 private:
  /// Made only for an image that shows signs of generating code.
  struct Contents {
    CodeMap map;
    UnwindRecords unwinding;
  };
  struct Image {
    int32_t pid = 0;
    Nanoseconds born = 0;
    std::optional<uint32_t> forked_from;
    const Runtime* runtime = nullptr;
    std::string module;  ///< The runtime's own file.
    FrameConventions conventions;
    std::shared_ptr<const ProcessView> inherited_view;
    std::unique_ptr<Contents> contents;
    std::unique_ptr<JitFiles> files;
    std::unique_ptr<MapRequests> requests;
    /// A runtime makes its by-products soon after it has mapped memory for code.
    Nanoseconds sweep_until = 0;
    Nanoseconds next_sweep = 0;
    int64_t samples = 0;
    bool has_generated_frames = false;
    bool has_children = false;
    bool had_map = false;              ///< Before prof asked for one.
    std::optional<Nanoseconds> ended;  ///< When prof learnt of it.
  };

  bool is_live() const { return !past_; }
  bool has_other_clock() const { return past_ && !past_->is_monotonic; }
  /// One for each of `addresses`, which are sorted.
  std::vector<CodeTimeline> timelines(uint32_t image, std::span<const ProcessAddress> addresses) const;
  Image& start(const Process& process, Nanoseconds born);
  Image& image_of(const Process& process);
  JitFiles& watch(Image& image);
  void recognise(Image& image, std::string_view module);
  static void note_stubs(Image& image, const MappedFile& mapped);
  void note_lack_of_names(const Image& image);
  void sweep(Image& image);
  enum class End : uint8_t { kExit, kExec, kStillRunning };
  void end(uint32_t id, End how);

  JitSwitches& switches_;
  Warnings& warnings_;
  std::optional<PastRecording> past_;
  const Nanoseconds started_ = is_live() ? now() : 0;
  CycleClock cycles_;
  std::map<uint32_t, Image> images_;
  std::map<int32_t, uint32_t> live_;  ///< Images by pid.
  Nanoseconds last_poll_ = 0;
  int64_t samples_ = 0;
  std::map<const Runtime*, std::string> environments_;
  std::map<const Runtime*, std::map<std::string, int64_t>> nameless_samples_;  ///< By their explanation.
};

}  // namespace prof
