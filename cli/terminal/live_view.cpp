#include "cli/terminal/live_view.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "cli/options/report_options.h"
#include "core/base/text.h"
#include "core/profile/transform/merge.h"
#include "core/profile/view/display_text.h"
#include "formats/summary/summary.h"

namespace prof {

LiveView::LiveView(View view, ReportShape shape, std::function<void(Occasion)> wish)
    : view_(std::move(view)),
      wish_(std::move(wish)),
      screen_(isatty(STDOUT_FILENO) != 0 ? std::make_unique<FullScreen>() : nullptr),
      shape_(shape) {}

void LiveView::take_second(const Profile& second) {
  constexpr size_t kSecondsShown = 5;
  seconds_.push_back(second);
  if (seconds_.size() > kSecondsShown) seconds_.pop_front();
  if (is_paused_) return;
  ProfileSum sum;
  for (const Profile& each : seconds_) sum.add(each, {});
  shown_ = std::move(sum).result();
  if (screen_) return draw();
  if (!write_all(STDOUT_FILENO, text_of(shown_) + '\n')) wish_(Occasion::kEnd);
}

void LiveView::note(const Outputs::Outcome& outcome) {
  notice_ = outcome.failures.empty() ? fmt::format("saved all of it to {}", fmt::join(outcome.written, ", "))
                                     : outcome.failures.front();
  if (screen_) draw();
}

std::string LiveView::text_of(const Profile& profile) const {
  constexpr size_t kHeadingRows = 5;
  ReportShape shape = shape_;
  shape.screen = standard_screen();
  shape.rows = screen_ ? std::max(FullScreen::rows(), kHeadingRows + 1) - kHeadingRows : 15;
  const auto line = [&](const std::string& content, Ink ink) {
    return inked(fitted(printable(content), shape.screen.width), ink, shape.screen) + '\n';
  };
  if (profile.value_types.empty()) return line("sampling...", Ink::kFaint);
  std::string text = line(title_of(profile), Ink::kBold) + line(headline(profile, quality_of(profile)), Ink::kPlain);
  if (screen_) {
    text += line(fmt::format("s sort by {}   b group   p {}   w save   q quit", shape.sorts_by_total ? "self" : "total",
                             is_paused_ ? "resume" : "pause"),
                 Ink::kFaint);
    text += line(is_paused_ ? "paused, but still recording. " + notice_ : notice_, Ink::kYellow);
  }
  shape.counts_the_rest = false;
  return text + flat_report(profile, view_, shape);
}

void LiveView::draw() { screen_->show(drawn_ = text_of(shown_)); }

void LiveView::print(const Profile& whole) const { write_all(STDOUT_FILENO, text_of(whole)); }

void LiveView::step() {
  if (!screen_ || was_left_) return;
  bool has_changed = drawn_.empty();
  while (const std::optional<char> key = screen_->next_key()) {
    has_changed = true;
    notice_.clear();
    was_left_ = key == 'q';
    if (was_left_) return wish_(Occasion::kEnd);
    if (key == 's') shape_.sorts_by_total = !shape_.sorts_by_total;
    if (key == 'b')
      shape_.grouping = static_cast<Grouping>((static_cast<size_t>(shape_.grouping) + 1) % kGroupingNames.size());
    if (key == 'p' || key == ' ') is_paused_ = !is_paused_;
    if (key == 'w') wish_(Occasion::kSave);
  }
  has_changed ? draw() : screen_->show(drawn_);
}

}  // namespace prof
