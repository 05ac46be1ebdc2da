// The generated code of every process in a recording.
#pragma once

#include "core/process/process_table.h"
#include "core/profile/cut.h"
#include "jit/reading/reading.h"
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
  /// Returns whether the process is a young one that is being read, which may well be gone in a moment.
  bool on_sample(const Process& process, std::span<const RawFrame> frames, bool has_generated_code, Nanoseconds time);
  void on_exit(int32_t pid);
  /// Call it before each batch of events.
  void poll();
  FrameConventions conventions_of(uint32_t image) const override;
  const Rule* rule_at(uint32_t image, ProcessAddress address, Nanoseconds time, RuleSet& rules) override;
  /// Null unless the process has a runtime that is being read from outside.
  RuntimeReader* reader_of(const Process& process, Nanoseconds time, bool sample_has_capture);
  /// Null unless that has been tried.
  Reading* reading_of(const Process& process);

  /// Like poll(), however recent that was.
  void read_files();
  /// For the runtimes that write their map only on request.
  void ask_again_by(Nanoseconds time);
  /// Drops what only samples from before `time` could need.
  void release_before(Nanoseconds time, const ProcessTable& processes);
  /// Forgets the names of managed frames, if there are very many. Nothing outside may hold the id of one.
  void trim_managed_frames();
  /// Reads the files of the processes that are still running a last time.
  void finish();

  /// Gives `cut` what is known of its anonymous and managed frames.
  void describe_frames(Cut& cut) const;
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
    std::shared_ptr<Reading> reading;  ///< A forked child has its parent's.
    /// A runtime makes its by-products soon after it has mapped memory for code.
    Nanoseconds sweep_until = 0;
    Nanoseconds next_sweep = 0;
    int64_t samples = 0;
    int64_t unread_samples = 0;  ///< With generated code that was not named by reading.
    bool has_generated_frames = false;
    bool has_children = false;
    bool has_looked_into_program = false;
    bool had_map = false;              ///< Before prof asked for one.
    std::optional<Nanoseconds> ended;  ///< When prof learnt of it.

    /// Whether its runtime can be named only by its files.
    bool needs_files() const { return !reading || !reading->opening().refusal.empty(); }
  };

  bool is_live() const { return !past_; }
  bool has_other_clock() const { return past_ && !past_->is_monotonic; }
  /// One for each of `addresses`, which are sorted.
  std::vector<CodeTimeline> timelines(uint32_t image, std::span<const ProcessAddress> addresses) const;
  Image& start(const Process& process, Nanoseconds born);
  Image& image_of(const Process& process);
  JitFiles& watch(Image& image);
  /// `runtime` may be null.
  void recognise(Image& image, const Runtime* runtime, std::string_view module);
  /// For a process that generates code, and whose files' names have not told with what.
  void look_into_program(Image& image, const Process& process);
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
  ManagedFrames managed_;
  std::map<uint32_t, Image> images_;
  std::map<int32_t, uint32_t> live_;  ///< Images by pid.
  Nanoseconds last_poll_ = 0;
  int64_t samples_ = 0;
  std::map<const Runtime*, std::string> environments_;
  std::map<const Runtime*, std::map<std::string, int64_t>> nameless_samples_;  ///< By their hint.
};

}  // namespace prof
