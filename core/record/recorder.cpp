#include "core/record/recorder.h"

#include <pthread.h>

namespace prof {
namespace {

template <class Work>
std::exception_ptr failure_of(Work work) {
  try {
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

Recorder::Recorder(EventSource& source, Pacing& pacing, Stages stages)
    : source_(source), pacing_(pacing), stages_(std::move(stages)) {
  reader_ = std::thread([this] {
    pthread_setname_np(pthread_self(), "prof-reader");
    reader_failure_ = failure_of([this] { read(); });
    queue_.close();
  });
  try {
    unwinder_ = std::thread([this] { conclude(); });
  } catch (...) {
    halt();
    reader_.join();
    throw;
  }
}

Recorder::~Recorder() {
  if (!has_last_) stop(std::nullopt);
  unwinder_.join();
}

void Recorder::request(CutRequest request) {
  const std::lock_guard lock(mutex_);
  requests_.push_back(std::move(request));
  source_.wake();
}

void Recorder::stop(std::optional<CutRequest> last) {
  has_last_ = true;
  last_.set_value(std::move(last));
  halt();
}

void Recorder::halt() {
  is_stopping_ = true;
  source_.wake();
}

void Recorder::take(Event&& event) {
  pacing_.note(event);
  if (stages_.watch) stages_.watch(event);
  queue_.add(std::move(event));
}

void Recorder::read() {
  for (bool is_last = false; !is_last;) {
    if (!is_stopping_) source_.wait(pacing_.time_to_next_look(now()));
    is_last = is_stopping_;
    std::unique_lock lock(mutex_);
    std::vector<CutRequest> requests = std::exchange(requests_, {});
    lock.unlock();
    // The kernel's count is read first, so that all the samples that it stands for come before the cut.
    for (CutRequest& request : requests) stages_.measure(request);
    const std::optional<CountEvent> count = stages_.count();
    source_.drain(*this);
    if (count) queue_.add(Event{now(), *count});
    if (!requests.empty()) source_.flush(*this);
    for (CutRequest& request : requests) queue_.add(std::move(request));
    if (!requests.empty() || pacing_.hands_over(now(), queue_.bytes())) queue_.publish();
  }
  source_.finish(*this);
}

void Recorder::unwind() {
  for (EventBatch batch; queue_.pop(batch);) {
    const bool was_in_step = pacing_.is_in_step(now());
    size_t taken = 0;
    for (const auto& [place, request] : batch.requests) {
      stages_.take(std::span(batch.events).subspan(taken, place - taken));
      stages_.cut(request);
      taken = place;
    }
    stages_.take(std::span(batch.events).subspan(taken));
    if (!was_in_step && pacing_.is_in_step(now())) source_.wake();
  }
}

void Recorder::conclude() {
  pthread_setname_np(pthread_self(), "prof-unwinder");
  const std::exception_ptr failure = failure_of([this] { unwind(); });
  halt();
  reader_.join();
  stages_.on_end(failure_of([&] {
    stages_.on_stopped(failure ? failure : reader_failure_);
    if (std::optional<CutRequest> last = awaited_.get()) {
      stages_.measure(*last);
      stages_.cut(*last);
    }
  }));
}

}  // namespace prof
