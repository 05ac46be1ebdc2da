// The two threads of a recording: one that only drains the source, and one that unwinds.
#pragma once

#include <exception>
#include <functional>
#include <future>
#include <thread>

#include "core/record/event_queue.h"
#include "core/record/pacing.h"

namespace prof {

/// If either thread fails, the recording stops, and what it has is still cut at the end.
class Recorder final : EventSource::Sink {
 public:
  struct Stages {
    /// On the reader's thread, or after it has ended.
    std::function<void(CutRequest&)> measure;
    /// Likewise. It is asked before each drain, and what it gives follows that.
    std::function<std::optional<CountEvent>()> count;
    // On the unwinding thread.
    std::function<void(std::span<const Event>)> take;
    std::function<void(const CutRequest&)> cut;
    /// No more events will come. It gets what has stopped them, if that was not stop().
    std::function<void(std::exception_ptr)> on_stopped;
    /// The last call. It gets what has kept the last cut from being made, if anything.
    std::function<void(std::exception_ptr)> on_end;
    /// On the reader's thread: it sees each event as soon as that has been read. May be empty.
    std::function<void(const Event&)> watch;
  };

  /// The source belongs to its threads from now on.
  Recorder(EventSource& source, Pacing& pacing, Stages stages);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  /// Without stop(), there is no last cut.
  ~Recorder() override;

  // Neither waits. The cut is made once all that has happened so far has been taken.
  void request(CutRequest request);
  void stop(std::optional<CutRequest> last);

  /// Whether it has been stopped, or has failed.
  bool is_stopping() const { return is_stopping_; }

 private:
  void take(Event&& event) override;
  bool has_room() override { return queue_.has_room(); }
  void halt();
  void read();
  void unwind();
  void conclude();

  EventSource& source_;
  Pacing& pacing_;
  Stages stages_;
  EventQueue queue_{EventQueue::Limits{}};
  std::mutex mutex_;
  std::vector<CutRequest> requests_;  ///< Under the mutex.
  std::promise<std::optional<CutRequest>> last_;
  std::future<std::optional<CutRequest>> awaited_ = last_.get_future();
  bool has_last_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::exception_ptr reader_failure_;
  std::thread reader_;
  std::thread unwinder_;
};

}  // namespace prof
