// The thread that names cuts and writes them. While it runs, all that prof says comes from it.
#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <condition_variable>
#include <thread>

#include "core/deliver/destinations.h"
#include "core/deliver/recent_past.h"
#include "core/deliver/span_log.h"
#include "symbolize/symbolizer.h"

namespace prof {

/// Whoever shows the recording to the user. Each is called on the delivering thread.
struct Audience {
  /// The profile of an occasion that has no samples is empty, and so is one that could not be made.
  std::function<void(Occasion, const Profile&, const Outputs::Outcome&)> on_cut;
  /// With what a slow naming is doing, after the end.
  std::function<void(const std::string&)> on_naming;
  /// About every `tick`, until the end.
  std::function<void()> on_tick;
  /// Before the last cut is named. Returns whether that is needed. May be empty.
  std::function<bool()> on_end;
  Nanoseconds tick = 250 * kMillisecond;
};

/// Cuts are delivered in order, and in between it loads the names that later ones will need. Any thread may call it.
class Delivery {
 public:
  /// `on_news` is called when a cut has been delivered, and when all is done. The references must outlive it.
  Delivery(Destinations& destinations, Warnings& warnings, Audience audience, std::function<void()> on_news);
  Delivery(const Delivery&) = delete;
  Delivery& operator=(const Delivery&) = delete;
  ~Delivery() { stop(); }

  /// If no thread can be had, the caller has to do its work, through stand_in().
  void start();
  void stand_in();
  /// Waits only for the work in hand.
  void stop();

  void prepare(const Module* module);
  void take(Cut cut);
  /// The recording is over, and its last cuts are being made.
  void note_end();
  /// No more will come. `failure` is why the last is missing, if it is.
  void close(std::exception_ptr failure);
  /// After the end, a signal cuts a slow naming short, and gives up on --after-write; Ctrl-C does one at a time.
  void interrupt(int signal_number);

  int64_t delivered() const { return delivered_; }
  bool takes_increment() const { return takes_increment_; }
  /// Once it has been closed, and has nothing left to do.
  bool is_done() const { return is_done_; }
  /// Then: rethrows what has kept it from even telling of a failure.
  void check() const;

 private:
  void post(absl::FunctionRef<void()> change);
  /// Does one piece of work, if there is any within `patience`. Returns whether there was.
  bool work(Nanoseconds patience);
  /// A failure of `work` is told as one of the occasion.
  void attempt(Occasion occasion, absl::FunctionRef<void()> work);
  void deliver(Cut cut);
  bool goes_on_naming(const std::string& activity);

  Destinations& destinations_;
  Warnings& warnings_;
  Audience audience_;
  std::function<void()> on_news_;
  Symbolizer symbolizer_;
  SpanLog spans_{warnings_};
  std::optional<RecentPast> recent_;  ///< With --last.
  Profile last_;                      ///< Taking it apart would cost more than the exit that soon follows.

  std::exception_ptr breakdown_;

  std::mutex mutex_;
  std::condition_variable posted_;
  struct Inbox {
    std::deque<Cut> cuts;
    std::deque<const Module*> wanted;
    std::exception_ptr failure;
    bool is_closed = false;
    bool has_news = false;
  } inbox_;

  std::atomic<Nanoseconds> ended_ = 0;
  std::atomic<bool> skips_lines_ = false;
  std::atomic<bool> has_named_all_ = false;
  std::atomic<bool> gives_up_ = false;
  std::atomic<int64_t> delivered_ = 0;
  std::atomic<bool> takes_increment_ = false;
  std::atomic<bool> is_done_ = false;
  std::atomic<bool> is_stopped_ = false;
  std::atomic<bool> has_thread_ = false;
  std::thread thread_;
};

}  // namespace prof
