#include "core/deliver/delivery.h"

#include <malloc.h>
#include <pthread.h>

#include <csignal>

#include "core/base/limits.h"

namespace prof {
namespace {

/// Quick naming shows nothing, and is not cut short by the second of two quick presses of Ctrl-C.
constexpr Nanoseconds kQuickNaming = kSecond / 2;

NamingOptions naming_for(const Destinations& destinations, std::function<bool(const std::string&)> on_progress) {
  NamingOptions naming = destinations.outputs().naming();
  naming.lines |= destinations.plan().timing.refresh.has_value();  // A live view can group by line.
  naming.on_progress = std::move(on_progress);
  return naming;
}

}  // namespace

Delivery::Delivery(Destinations& destinations, Warnings& warnings, Audience audience, std::function<void()> on_news)
    : destinations_(destinations),
      warnings_(warnings),
      audience_(std::move(audience)),
      on_news_(std::move(on_news)),
      symbolizer_(naming_for(destinations, std::bind_front(&Delivery::goes_on_naming, this)), warnings) {
  if (const std::optional<Nanoseconds> last = destinations.plan().timing.last) recent_.emplace(*last);
}

void Delivery::start() {
  try {
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "prof-deliverer");
      try {
        while (!is_stopped_ && !is_done_) work(audience_.tick);
      } catch (...) {
        breakdown_ = std::current_exception();
        is_done_ = true;
        on_news_();
      }
    });
    has_thread_ = true;
  } catch (const std::system_error&) {
    has_thread_ = false;
  }
}

void Delivery::stand_in() {
  if (!has_thread_ && !is_done_ && work(0)) on_news_();
}

void Delivery::check() const {
  if (breakdown_) std::rethrow_exception(breakdown_);
}

void Delivery::stop() {
  post([&] { is_stopped_ = true; });
  if (thread_.joinable()) thread_.join();
}

void Delivery::post(absl::FunctionRef<void()> change) {
  const std::lock_guard lock(mutex_);
  change();
  inbox_.has_news = true;
  posted_.notify_one();
  if (!has_thread_) on_news_();
}

void Delivery::prepare(const Module* module) {
  post([&] { inbox_.wanted.push_back(module); });
}

void Delivery::take(Cut cut) {
  post([&] {
    for (const std::shared_ptr<const Module>& module : cut.released) std::erase(inbox_.wanted, module.get());
    inbox_.cuts.push_back(std::move(cut));
  });
}

void Delivery::note_end() {
  post([&] { ended_ = now(); });
}

void Delivery::close(std::exception_ptr failure) {
  post([&] {
    inbox_.failure = std::move(failure);
    inbox_.is_closed = true;
  });
}

void Delivery::interrupt(int signal_number) {
  if (now() - ended_ >= kQuickNaming) skips_lines_ = true;
  if (signal_number != SIGINT || has_named_all_) post([&] { gives_up_ = true; });
}

bool Delivery::goes_on_naming(const std::string& activity) {
  if (ended_ == 0 || now() - ended_ < kQuickNaming) return !is_stopped_;
  audience_.on_naming(activity + " (Ctrl-C skips source lines)");
  if (skips_lines_) warnings_.add("naming was interrupted, so some frames have no lines or inlined calls");
  return !skips_lines_;
}

void Delivery::deliver(Cut cut) {
  Occasion occasion = cut.occasion;
  const bool is_needed = occasion != Occasion::kEnd || !audience_.on_end || audience_.on_end();
  const bool is_empty_part = occasion == Occasion::kPart && cut.profile.samples.empty();
  if (!has_samples(occasion) || !is_needed || is_empty_part) return audience_.on_cut(occasion, {}, {});
  spans_.follow(std::move(cut.marker_files));
  const bool is_wanted = cut.is_wanted || occasion == Occasion::kEnd;
  const Nanoseconds end = cut.end;
  Profile profile = symbolizer_.name(std::move(cut));
  has_named_all_ = occasion == Occasion::kEnd;
  if (occasion != Occasion::kPart) spans_.add_to(profile, occasion);
  if (recent_) {
    recent_->add(std::move(profile), end);
    if (!is_wanted) return audience_.on_cut(occasion, {}, {});
    profile = recent_->whole();
    if (occasion == Occasion::kPeriod) occasion = Occasion::kSnapshot;
  }
  Warnings passing;  // A filter that matches nothing so far may still do so later.
  destinations_.plan().output.apply_to(
      profile, occasion == Occasion::kBeside || occasion == Occasion::kEnd ? warnings_ : passing);
  profile.facts.warnings = occasion == Occasion::kPeriod ? warnings_.end_period() : warnings_.all();
  if (is_checkpoint(occasion))
    profile.facts.hints.emplace_back("this is a checkpoint: the recording went on after it, or prof was killed");
  audience_.on_cut(occasion, profile, destinations_.write(occasion, profile));
  if (occasion == Occasion::kEnd) last_ = std::move(profile);
}

void Delivery::attempt(Occasion occasion, absl::FunctionRef<void()> work) {
  try {
    work();
  } catch (const std::exception& failure) {
    if (occasion == Occasion::kEnd) has_named_all_ = true;
    destinations_.note_failure(occasion);
    audience_.on_cut(occasion, {}, {.failures = {explain(failure)}});
  }
}

bool Delivery::work(Nanoseconds patience) {
  constexpr Nanoseconds kHookTick = 10 * kMillisecond;
  std::optional<Cut> cut;
  std::optional<const Module*> wanted;
  const bool is_hook_done = destinations_.poll();
  std::unique_lock lock(mutex_);
  posted_.wait_for(lock, std::chrono::nanoseconds(is_hook_done ? patience : std::min(patience, kHookTick)),
                   [&] { return inbox_.has_news; });
  if (!inbox_.cuts.empty()) {
    cut = std::move(inbox_.cuts.front());
    inbox_.cuts.pop_front();
  } else if (!inbox_.wanted.empty() && !inbox_.is_closed) {
    wanted = inbox_.wanted.front();
    inbox_.wanted.pop_front();
  }
  const bool is_last = inbox_.is_closed && !cut;
  const std::exception_ptr missing = is_last ? std::exchange(inbox_.failure, nullptr) : nullptr;
  inbox_.has_news = cut || wanted;
  lock.unlock();

  if (ended_ == 0) attempt(Occasion::kRecent, audience_.on_tick);
  // A load that fails will be tried again, and told of, when its names are needed.
  if (wanted) attempt(Occasion::kRecent, [&] { symbolizer_.prepare(*wanted); });
  if (missing) attempt(Occasion::kEnd, [&] { std::rethrow_exception(missing); });
  if (cut) {
    const Occasion occasion = cut->occasion;
    attempt(occasion, [&] { deliver(std::move(*cut)); });
    if (occasion == Occasion::kPeriod) malloc_trim(0);
    takes_increment_ = destinations_.takes_increment();
    ++delivered_;
  }
  if (is_last && gives_up_) destinations_.give_up();
  is_done_ = is_last && destinations_.poll();
  if (cut || is_done_) on_news_();
  return cut || wanted;
}

}  // namespace prof
