#include "core/recorder/recorder.h"

#include <pthread.h>

namespace prof {
namespace {

/// The rings wake the reader only as they fill. It also looks this often, so that the files of a short-lived process
/// are opened while they exist.
constexpr Nanoseconds kLongestWait = 20 * kMillisecond;

template <class Work>
std::thread start(const char* name, std::exception_ptr& failure, Work work) {
  return std::thread([name, &failure, work] {
    pthread_setname_np(pthread_self(), name);
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
  });
}

}  // namespace

Recorder::Recorder(EventSource& source, Collector& collector) : source_(source), collector_(collector) {
  reader_ = start("prof-reader", reader_failure_, [this] { read(); });
  try {
    unwinder_ = start("prof-unwinder", collector_failure_, [this] { collect(); });
  } catch (...) {
    join();
    throw;
  }
}

Recorder::~Recorder() { join(); }

void Recorder::read() {
  while (!stopping_) {
    source_.wait(kLongestWait);
    source_.drain(queue_);
    queue_.publish();
  }
  source_.finish(queue_);
}

void Recorder::collect() {
  for (EventBatch batch; queue_.pop(batch);) {
    for (const Event& event : batch.events) collector_.take(event);
  }
}

void Recorder::join() {
  stopping_ = true;
  source_.wake();
  if (reader_.joinable()) reader_.join();
  queue_.close();
  if (unwinder_.joinable()) unwinder_.join();
}

void Recorder::stop() {
  join();
  if (reader_failure_) std::rethrow_exception(reader_failure_);
  if (collector_failure_) std::rethrow_exception(collector_failure_);
}

}  // namespace prof
