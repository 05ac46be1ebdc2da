#include "core/record/live_recording.h"

#include "core/base/limits.h"

namespace prof {

LiveRecording::LiveRecording(const Plan& plan, Target& target, JitSwitches& switches, HeapRing* ring,
                             ModuleTable& modules, Warnings& warnings, Listeners listeners)
    : plan_(plan),
      target_(target),
      warnings_(warnings),
      listeners_(std::move(listeners)),
      sources_(plan, target, ring, modules, warnings),
      pipeline_(plan, modules, switches, warnings, {listeners_.on_first_use, &pacing_, sources_.listener_for_cuts()}),
      observer_(plan, target, switches.launch(), pipeline_) {
  sources_.aim(pipeline_);
  warnings.keep_for_good();
}

void LiveRecording::start(bool is_paused) {
  const CutRequest start{Occasion::kStart};
  observer_.look(start);
  Cut nothing = pipeline_.cut(start);
  observer_.describe(nothing, start);
  if (is_paused) {
    sources_.set_paused(true);
    pipeline_.cut({Occasion::kPause});
  }
  // An interpreter's frames are captured only once its mapping has been seen.
  if (target_.is_command()) pacing_.note_young_runtime(now());
  recorder_ = std::make_unique<Recorder>(
      sources_.events(), pacing_,
      Recorder::Stages{std::bind_front(&Sources::measure, &sources_), std::bind_front(&Sources::count, &sources_),
                       [this](std::span<const Event> events) { pipeline_.take(events); },
                       std::bind_front(&LiveRecording::cut, this), std::bind_front(&LiveRecording::note_stop, this),
                       listeners_.on_end, std::bind_front(&Sources::watch, &sources_)});
}

void LiveRecording::cut(const CutRequest& request) {
  observer_.look(request);
  const auto deliver = [&](Cut cut) {
    sources_.describe(cut.profile);
    observer_.describe(cut, request);
    listeners_.on_cut(std::move(cut));
  };
  if (request.occasion == Occasion::kEnd) {
    if (request.exit_status && !plan_.has_scope() && !plan_.waits_for_children && sources_.has_survivors())
      observer_.warn_of_survivors(warnings_);
    CutRequest beside = request;
    beside.occasion = Occasion::kBeside;
    if (plan_.heap && plan_.measurement != Measurement::kNothing) deliver(pipeline_.cut(beside));
  }
  deliver(pipeline_.cut(request));
  if (request.occasion == Occasion::kEnd) pipeline_.save_rules();
}

void LiveRecording::note_stop(const std::exception_ptr& failure) {
  if (!failure) return;
  Target::wake();
  try {
    std::rethrow_exception(failure);
  } catch (const std::bad_alloc&) {
    warnings_.add("the recording ended early, since prof ran out of memory; raise `ulimit -v` or `ulimit -d`");
  } catch (const std::exception& error) {
    has_failed_ = true;
    warnings_.add("the recording ended early: " + explain(error));
  }
}

CutRequest LiveRecording::request_for(Occasion occasion, bool is_wanted) {
  CutRequest request{
      .occasion = occasion, .is_wanted = is_wanted, .exit_status = target_.status(), .run_delay = target_.run_delay()};
  if (target_.is_command() && !target_.scope())
    request.charged =
        request.exit_status ? cpu_of_reaped_commands() - reaped_before_ : cpu_time_of(target_.pids().front());
  return request;
}

bool LiveRecording::is_over() {
  if (is_short_of_cpu_time()) {
    warnings_.add("the recording ended early, since prof was running out of its own CPU time; raise `ulimit -t`");
    return true;
  }
  return recorder_->is_stopping() || (target_.has_exited() && (!plan_.waits_for_children || sources_.all_exited()));
}

bool LiveRecording::join() {
  recorder_.reset();
  return !has_failed_;
}

}  // namespace prof
