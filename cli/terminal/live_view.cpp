#include "cli/terminal/live_view.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "cli/options/report_options.h"
#include "core/base/text.h"
#include "core/profile/transform/merge.h"
#include "core/profile/view/display_text.h"
#include "formats/summary/summary.h"
#include "jit/runtimes/frame_roles.h"

namespace prof {
namespace {

size_t room_for_rows() {
  constexpr size_t kHeadingRows = 5;
  return std::max(FullScreen::rows(), kHeadingRows + 1) - kHeadingRows;
}

std::string line_of(const std::string& content, Ink ink) {
  const Screen screen = standard_screen();
  return inked(fitted(printable(content), screen.width), ink, screen) + '\n';
}

}  // namespace

LiveView::LiveView(View view, ReportShape shape, std::function<void(Occasion)> wish)
    : view_(std::move(view)),
      wish_(std::move(wish)),
      screen_(isatty(STDOUT_FILENO) != 0 ? std::make_unique<FullScreen>() : nullptr),
      shape_(std::move(shape)) {}

void LiveView::take_second(const Profile& second) {
  constexpr size_t kSecondsShown = 5;
  seconds_.push_back(second);
  if (seconds_.size() > kSecondsShown) seconds_.pop_front();
  if (is_paused_) return;
  ProfileSum sum;
  for (const Profile& each : seconds_) sum.add(each, {});
  shown_ = std::move(sum).result();
  if (screen_) {
    ranked_ = ranked(shown_);
    make_rows();
    return draw();
  }
  if (!write_all(STDOUT_FILENO, text_of(shown_) + '\n')) wish_(Occasion::kEnd);
}

void LiveView::note(const Outputs::Outcome& outcome) {
  notice_ = outcome.failures.empty() ? fmt::format("saved all of it to {}", fmt::join(outcome.written, ", "))
                                     : outcome.failures.front();
  if (screen_) draw();
}

Profile LiveView::ranked(const Profile& profile) const {
  std::optional<Profile> charged = for_ranking(profile);
  if (!charged) charged = profile;
  if (view_.shortens(true)) shorten_names(*charged);
  return std::move(*charged);
}

ReportShape LiveView::shape_for(size_t rows) const {
  ReportShape shape = shape_;
  shape.screen = standard_screen();
  shape.rows = rows;
  shape.counts_the_rest = false;
  return shape;
}

std::string LiveView::heading_of(const Profile& profile) {
  return line_of(title_of(profile), Ink::kBold) + line_of(headline(profile, quality_of(profile)), Ink::kPlain);
}

std::string LiveView::text_of(const Profile& profile) const {
  constexpr size_t kRows = 15;
  if (profile.value_types.empty()) return line_of("sampling...", Ink::kFaint);
  return heading_of(profile) + flat_report(ranked(profile), view_, shape_for(kRows));
}

void LiveView::make_rows() {
  if (ranked_.value_types.empty()) return;
  std::vector<std::string> names;
  std::string table = flat_report(ranked_, view_, shape_for(SIZE_MAX), &names);
  if (!callee_.empty()) {
    const Pattern callee = Pattern::exactly(callee_);
    table = std::ranges::count(names, callee_) > 0 ? tree_report(ranked_, view_, shape_for(SIZE_MAX), &callee)
                                                   : "it has no samples now";
  }
  std::string_view rest = table;
  titles_ = take_until(rest, '\n');
  std::vector<RowBrowser::Row> rows;
  while (!rest.empty()) {
    const std::string text(take_until(rest, '\n'));
    rows.push_back({text, callee_.empty() ? names[rows.size()] : text});
  }
  (callee_.empty() ? table_ : callers_).replace(std::move(rows));
}

void LiveView::draw() {
  if (shown_.value_types.empty()) return screen_->show(drawn_ = text_of(shown_));
  RowBrowser& rows = callee_.empty() ? table_ : callers_;
  const std::string keys =
      is_typing_         ? "type to search   Enter keep   Esc clear"
      : !callee_.empty() ? "Esc back   / search   q quit"
                         : fmt::format("Enter callers   / search   s sort by {}   b group   p {}   w save   q quit",
                                       shape_.sorts_by_total ? "self" : "total", is_paused_ ? "resume" : "pause");
  std::string state = "row " + rows.position();
  if (is_typing_ || !rows.sought().empty()) state += " with /" + rows.sought();
  if (!callee_.empty()) state += ", in the callers of " + callee_;
  if (is_paused_) state += "; paused, but still recording";
  drawn_ = heading_of(shown_) + line_of(keys, Ink::kFaint) + line_of(notice_.empty() ? state : notice_, Ink::kYellow) +
           titles_ + '\n' + rows.text(room_for_rows());
  screen_->show(drawn_);
}

void LiveView::print(const Profile& whole) const { write_all(STDOUT_FILENO, text_of(whole)); }

void LiveView::type(const std::string& key) {
  RowBrowser& rows = callee_.empty() ? table_ : callers_;
  std::string text = rows.sought();
  is_typing_ = key != "\n" && key != "\r" && key != "\x1b";
  if (key.size() > 1) return rows.press(key, room_for_rows());
  if (key == "\x1b") text.clear();
  if (key == "\x7f" || key == "\b") {
    while (!text.empty() && (text.back() & 0xc0) == 0x80) text.pop_back();
    if (!text.empty()) text.pop_back();
  } else if (static_cast<uint8_t>(key.front()) >= ' ') {
    text += key;
  }
  rows.search(std::move(text));
}

void LiveView::press(const std::string& key) {
  RowBrowser& rows = callee_.empty() ? table_ : callers_;
  rows.press(key, room_for_rows());
  was_left_ = key == "q";
  is_typing_ = key == "/";
  if (key == "p" || key == " ") is_paused_ = !is_paused_;
  if (key == "w") wish_(Occasion::kSave);
  if (key == "\x1b" && !rows.sought().empty()) return rows.search("");
  if (key == "s") {
    shape_.sorts_by_total = !shape_.sorts_by_total;
  } else if (key == "b" && callee_.empty()) {
    const size_t next = static_cast<size_t>(shape_.grouping) + 1;
    shape_.grouping = static_cast<Grouping>(next < kGroupingNames.size() ? next : 0);
  } else if (key == "\x1b" || key == "[D") {
    callee_.clear();
  } else if ((key == "\n" || key == "\r" || key == "[C") && callee_.empty() && table_.selected() != nullptr) {
    if (shape_.grouping == Grouping::kFunction) callee_ = table_.selected()->name;
    if (callee_.empty()) notice_ = "only a function has callers; b changes the rows";
    table_.follow_selected();
    callers_ = {};
  } else {
    return;
  }
  make_rows();
}

void LiveView::step() {
  if (!screen_ || was_left_) return;
  bool has_changed = drawn_.empty();
  while (const std::optional<std::string> key = screen_->next_key()) {
    has_changed = true;
    notice_.clear();
    is_typing_ ? type(*key) : press(*key);
    if (was_left_) return wish_(Occasion::kEnd);
  }
  has_changed ? draw() : screen_->show(drawn_);
}

}  // namespace prof
