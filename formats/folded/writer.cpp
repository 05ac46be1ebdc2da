#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/profile/view/frame_table.h"
#include "formats/folded/folded.h"

namespace prof {
namespace {

std::string text_of(const ShownFrame& frame, bool annotates) {
  using Kind = ShownFrame::Kind;
  std::string text = frame.name;
  std::ranges::replace(text, ';', ':');  // The format has no escapes.
  // A last frame that ends in a space and a number would be read as a second count.
  const size_t last = frame.kind == Kind::kProcess ? text.size() - 1 : text.find_last_not_of("0123456789. ");
  std::replace(text.begin() + static_cast<ptrdiff_t>(last + 1), text.end(), ' ', '_');
  if (frame.kind == Kind::kKernel) text += "_[k]";
  if (annotates && frame.kind == Kind::kInlined) text += "_[i]";
  if (annotates && frame.kind == Kind::kJit) text += "_[j]";
  return text;
}

/// The lines of a large profile take far more memory than the profile, so they are sorted as lists of numbers and
/// become text only on the way out. A token is a frame's text with the separator that follows it, numbered in the
/// order of the texts.
class Tokens {
 public:
  Tokens(const FrameTable& table, bool annotates) {
    std::vector<size_t> ends;
    for (const ShownFrame& frame : table.frames()) {
      const std::string text = text_of(frame, annotates);
      for (const char separator : {';', ' '}) ends.push_back(((storage_ += text) += separator).size());
    }
    std::vector<std::pair<std::string_view, uint32_t>> all;
    all.reserve(ends.size());
    size_t start = 0;
    for (const size_t end : ends)
      all.emplace_back(std::string_view(storage_).substr(0, end).substr(std::exchange(start, end)), all.size());
    std::ranges::sort(all);
    tokens_.resize(all.size());
    for (const auto& [text, place] : all) {
      if (texts_.empty() || texts_.back() != text) texts_.push_back(text);
      tokens_[place] = static_cast<uint32_t>(texts_.size() - 1);
    }
  }

  /// From frames, outermost first.
  void convert(std::vector<uint32_t>& stack) const {
    for (uint32_t& frame : stack) frame = tokens_[2 * frame + uint32_t{&frame == &stack.back()}];
  }
  std::string_view text(uint32_t token) const { return texts_[token]; }

 private:
  std::string storage_;
  std::vector<uint32_t> tokens_;
  std::vector<std::string_view> texts_;
};

/// `count_of` gives the end of a line from the indexes of its samples, or nothing to leave it out.
void write_lines(const Profile& profile, const View& view, const ByteSink& out,
                 const std::function<std::string(std::span<const uint32_t>)>& count_of) {
  View for_programs = view;
  for_programs.has_kernels_names = true;
  const FrameTable table(profile, for_programs);
  const Tokens tokens(table, view.annotate || profile.was_annotated);
  std::vector<std::vector<uint32_t>> stacks;
  std::vector<uint32_t> stack;
  for (const Sample& sample : profile.samples) {
    table.list(sample, stack);
    tokens.convert(stack);
    stacks.push_back(stack);
  }
  std::vector<uint32_t> order(stacks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t sample) -> const std::vector<uint32_t>& { return stacks[sample]; });

  constexpr size_t kChunk = 64 << 10;
  std::string text;
  for (auto first = order.begin(), last = first; first != order.end(); first = last) {
    last = std::find_if(first + 1, order.end(), [&](uint32_t sample) { return stacks[sample] != stacks[*first]; });
    const std::string count = count_of({first, last});
    if (count.empty()) continue;
    for (const uint32_t token : stacks[*first]) text += tokens.text(token);
    if (stacks[*first].empty()) (text += kIncompleteLabel) += ' ';
    (text += count) += '\n';
    if (text.size() < kChunk) continue;
    out(text);
    text.clear();
  }
  out(text);
}

}  // namespace

void write_folded(const Profile& profile, const View& view, const ByteSink& out) {
  const size_t value = profile.value_index(view.value);
  write_lines(profile, view, out, [&](std::span<const uint32_t> samples) {
    int64_t total = 0;
    for (const uint32_t sample : samples) total += profile.samples[sample].values[value];
    return total == 0 ? "" : profile.value_types[value].plain_text(total);
  });
}

void write_folded_comparison(const Comparison& comparison, const View& view, const ByteSink& out) {
  write_lines(comparison.profile, view, out, [&](std::span<const uint32_t> samples) {
    Change sum;
    for (const uint32_t sample : samples) sum += comparison.changes[sample];
    const auto text = [&](double amount) {
      const double count = amount / comparison.type.scale();
      return count < 1e9 ? ValueType{"", std::string(ValueType::kMillionths)}.plain_text(std::llround(count * 1e6))
                         : fmt::format("{:.0f}", count);
    };
    return sum.before == 0 && sum.after == 0 ? "" : text(sum.before) + ' ' + text(sum.after);
  });
}

}  // namespace prof
