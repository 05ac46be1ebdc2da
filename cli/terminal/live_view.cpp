#include "cli/terminal/live_view.h"

#include <fmt/format.h>
#include <unistd.h>

#include "cli/options/report_options.h"
#include "core/base/text.h"
#include "core/profile/transform/merge.h"
#include "core/profile/view/display_text.h"
#include "formats/summary/summary.h"

namespace prof {

LiveView::LiveView(const RecordOptions& options, Session& session, Outputs& outputs)
    : options_(options),
      session_(session),
      outputs_(outputs),
      screen_(isatty(STDOUT_FILENO) != 0 ? std::make_unique<FullScreen>() : nullptr),
      shape_(options.live_shape) {}

void LiveView::take_second() {
  constexpr size_t kSecondsShown = 5;
  next_second_ = std::max(next_second_ + kSecond, now());
  seconds_.push_back(session_.recent_profile());
  if (seconds_.size() > kSecondsShown) seconds_.pop_front();
  if (is_paused_) return;
  shown_ = seconds_.front();
  for (size_t index = 1; index < seconds_.size(); ++index) merge(shown_, seconds_[index], {});
}

void LiveView::save() {
  const Outputs::Outcome outcome = outputs_.write(session_.sampled_profile());
  notice_ = outcome.failures.empty() ? fmt::format("saved all of it to {}", fmt::join(outcome.written, ", "))
                                     : outcome.failures.front();
}

std::string LiveView::text() const {
  constexpr size_t kHeadingRows = 5;
  ReportShape shape = shape_;
  shape.screen = standard_screen();
  shape.rows = screen_ ? std::max(FullScreen::rows(), kHeadingRows + 1) - kHeadingRows : 15;
  const auto line = [&](const std::string& content, Ink ink) {
    return inked(fitted(printable(content), shape.screen.width), ink, shape.screen) + '\n';
  };
  if (shown_.value_types.empty()) return line("sampling...", Ink::kFaint);
  std::string text = line(title_of(shown_), Ink::kBold) + line(headline(shown_, quality_of(shown_)), Ink::kPlain);
  if (screen_) {
    text += line(fmt::format("s sort by {}   b group   p {}   w save   q quit", shape.sorts_by_total ? "self" : "total",
                             is_paused_ ? "resume" : "pause"),
                 Ink::kFaint);
    text += line(is_paused_ ? "paused, but still recording. " + notice_ : notice_, Ink::kYellow);
  }
  shape.counts_the_rest = false;
  return text + flat_report(shown_, options_.output.view, shape);
}

void LiveView::print_whole() {
  shown_ = session_.sampled_profile();
  write_all(STDOUT_FILENO, text());
}

bool LiveView::step() {
  const bool is_due = now() >= next_second_;
  if (is_due) take_second();
  if (!screen_) return is_due && !write_all(STDOUT_FILENO, text() + '\n');
  bool has_changed = is_due || drawn_.empty();
  while (const std::optional<char> key = screen_->next_key()) {
    has_changed = true;
    notice_.clear();
    if (key == 'q') return was_left_ = true;
    if (key == 's') shape_.sorts_by_total = !shape_.sorts_by_total;
    if (key == 'b')
      shape_.grouping = static_cast<Grouping>((static_cast<size_t>(shape_.grouping) + 1) % kGroupingNames.size());
    if (key == 'p' || key == ' ') is_paused_ = !is_paused_;
    if (key == 'w') save();
  }
  if (has_changed) drawn_ = text();
  screen_->show(drawn_);
  return false;
}

}  // namespace prof
