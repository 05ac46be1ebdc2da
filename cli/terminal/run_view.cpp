#include "cli/terminal/run_view.h"

#include <fmt/format.h>

#include "cli/terminal/closing.h"
#include "core/profile/view/display_text.h"

namespace prof {

void RunView::show(const Progress& progress) {
  const int64_t samples = progress.samples;
  const std::string whole =
      samples == 0 ? "" : fmt::format(", {} whole", percent_text(std::min(samples, progress.whole.load()), samples));
  console_.status(fmt::format(
      "{}: {} samples{}, {} lost; Ctrl-C ends it",
      progress.is_paused ? "paused" : fmt::format("recording for {:.0f} s", to_seconds(now() - progress.start)),
      with_separators(samples), whole, with_separators(progress.lost)));
}

void RunView::show(Occasion occasion, const Profile& profile, const Outputs::Outcome& outcome) {
  if (occasion == Occasion::kPause) console_.say("paused; SIGUSR2 resumes");
  if (occasion == Occasion::kResume) console_.say("recording; SIGUSR2 pauses");
  if (is_checkpoint(occasion)) {
    const bool has_failed = !outcome.failures.empty();
    if (!std::exchange(has_checkpoint_failed_, has_failed) && has_failed)
      console_.error("the recording goes on, but its checkpoint failed: " + outcome.failures.front());
  }
  if (occasion == Occasion::kPart && !outcome.failures.empty())
    console_.error("the recording goes on, but has lost some of its samples: " + outcome.failures.front());
  if (!is_final(occasion)) return;
  if (occasion != Occasion::kSnapshot) console_.show(warnings_);
  summarise(occasion, profile, outcome, is_of_series_, console_);
}

}  // namespace prof
