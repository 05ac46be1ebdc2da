#include "core/deliver/span_log.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/process/procfs.h"
#include "core/profile/transform/spans.h"
#include "formats/markers/markers.h"

namespace prof {

void SpanLog::follow(std::vector<MarkerFile> files) {
  for (MarkerFile& marker : files) {
    if (*marker.file) {
      tails_.push_back({std::move(marker)});
    } else {
      warnings_.add(fmt::format("{} was gone or unreadable when prof looked; keep it until the recording ends",
                                printable(marker.path)));
    }
  }
}

void SpanLog::parse(Tail& tail, std::string_view text) {
  const MarkerFile& marker = tail.marker;
  TextLines lines(text, tail.lines);
  while (const std::optional<std::string_view> line = lines.next()) {
    std::optional<NamedSpan> span = parse_span(*line);
    if (!span && !std::exchange(tail.has_warned, true))
      warnings_.add(fmt::format("{}: {}", printable(marker.path), explain_bad_span(lines)));
    if (!span || span->end + marker.shift < start_) continue;
    if (spans_.size() < kMostSpans)
      spans_.push_back(
          {span->start + marker.shift, span->end + marker.shift, std::move(span->name), marker.pid, marker.tid});
  }
  tail.lines = lines.number();
  if (spans_.size() == kMostSpans)
    warnings_.add(fmt::format("only the first {} spans are kept; use --every or --last", kMostSpans));
}

// A line is read once it has its end, or its writer has gone.
void SpanLog::read(Tail& tail, bool is_last) {
  const int file = tail.marker.file->get();
  struct stat status {};
  if (fstat(file, &status) != 0) return;
  if (status.st_size < tail.offset) tail = {std::move(tail.marker)};
  for (std::string buffer; tail.offset < status.st_size;) {
    buffer.resize(static_cast<size_t>(std::min<off_t>(status.st_size - tail.offset, 1 << 20)));
    const ssize_t count = pread(file, buffer.data(), buffer.size(), tail.offset);
    std::string_view text(buffer.data(), static_cast<size_t>(std::max<ssize_t>(count, 0)));
    text = text.substr(0, text.find('\0'));  // One that is written through its mapping has room left.
    const bool is_all = text.size() < buffer.size() || tail.offset + count == status.st_size;
    const size_t whole_lines = text.rfind('\n') + 1;
    if (is_all ? !is_last : whole_lines > 0) text = text.substr(0, whole_lines);
    parse(tail, text);
    tail.offset += std::ssize(text);
    if (is_all) break;
  }
}

void SpanLog::add_to(Profile& profile, Occasion occasion) {
  if (occasion == Occasion::kRecent || !profile.log) return;
  if (start_ == 0) start_ = profile.facts.monotonic_start;
  std::erase_if(tails_, [&](Tail& tail) {
    const bool has_ended = has_exited(tail.marker.pid);
    read(tail, has_ended);
    return has_ended;
  });
  profile.spans.assign(spans_.begin() + static_cast<ptrdiff_t>(occasion == Occasion::kIncrement ? checkpointed_ : 0),
                       spans_.end());
  shift_spans(profile.spans, -profile.facts.monotonic_start);
  sort_spans(profile.spans);
  if (is_final(occasion)) spans_.clear();
  if (occasion != Occasion::kSave) checkpointed_ = spans_.size();
}

}  // namespace prof
