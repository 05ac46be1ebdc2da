#include "formats/folded.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "core/base/text.h"

namespace prof {
namespace {

/// The format has no escapes.
std::string without_separators(std::string text) {
  std::ranges::replace(text, ';', ':');
  return text;
}

/// A last frame that ends in a space and a number would be read as a second count.
std::string without_trailing_number(std::string text) {
  const size_t last = text.find_last_not_of("0123456789. ");
  std::replace(text.begin() + static_cast<ptrdiff_t>(last + 1), text.end(), ' ', '_');
  return text;
}

/// Its frames, outermost first, each with a separator in front.
std::string location_text(const Profile& profile, const Location& location, const View& view) {
  std::string text;
  const std::string_view path = profile.path_of(location);
  for (const Line& line : location.lines | std::views::reverse) {
    const Function& function = profile.functions[line.function];
    const bool is_inlined = !text.empty();
    if (is_inlined && !view.inlines) break;
    std::string frame = function.name;
    if (view.lines && line.number != 0) frame += fmt::format(" ({}:{})", base_name(function.file), line.number);
    text += ';' + without_trailing_number(without_separators(std::move(frame)));
    if (path == kKernelPath) {
      text += "_[k]";
    } else if (view.annotate && (is_inlined || path == kJitPath)) {
      text += is_inlined ? "_[i]" : "_[j]";
    }
  }
  return text;
}

/// The frames above the stack, for each thread. A thread's id is shown only where its name does not tell it apart,
/// so that two runs can still be compared.
std::vector<std::string> thread_texts(const Profile& profile, const View& view) {
  std::map<std::tuple<int32_t, std::string_view, std::string_view>, std::pair<int32_t, bool>> first_and_shared;
  for (const Thread& thread : profile.threads) {
    auto& [first, shared] =
        first_and_shared.try_emplace({thread.pid, thread.process_name, thread.name}, thread.tid, false).first->second;
    shared |= first != thread.tid;
  }
  std::vector<std::string> texts;
  for (const Thread& thread : profile.threads) {
    std::string text = without_separators(thread.process_name);
    if (view.threads && !thread.name.empty()) {
      text += ';' + without_separators(thread.name);
      if (first_and_shared[{thread.pid, thread.process_name, thread.name}].second)
        text += fmt::format(" ({})", thread.tid);
    }
    texts.push_back(std::move(text));
  }
  return texts;
}

}  // namespace

std::string write_folded(const Profile& profile, const View& view) {
  const size_t value = profile.value_index(view.value);
  const std::vector<std::string> threads = thread_texts(profile, view);
  std::vector<std::string> locations;
  locations.reserve(profile.locations.size());
  for (const Location& location : profile.locations) locations.push_back(location_text(profile, location, view));

  std::vector<std::pair<std::string, int64_t>> stacks;
  std::string text;
  for (const Sample& sample : profile.samples) {
    if (sample.values[value] == 0 || sample.locations.empty()) continue;
    text = threads[sample.thread];
    for (size_t depth = sample.locations.size(); depth > 0; --depth) {
      if (view.annotate && sample.stitch != Stitch::kNone && depth == sample.seam) (text += ';') += kStitchedLabel;
      text += locations[sample.locations[depth - 1]];
    }
    stacks.emplace_back(text.substr(text.starts_with(';') ? 1 : 0), sample.values[value]);
  }
  std::ranges::sort(stacks);

  std::string folded;
  size_t size = 0;
  for (const auto& stack : stacks) size += stack.first.size() + 8;
  folded.reserve(size);
  for (auto stack = stacks.begin(); stack != stacks.end();) {
    const std::string& frames = stack->first;
    int64_t total = 0;
    for (; stack != stacks.end() && stack->first == frames; ++stack) total += stack->second;
    (folded += frames) += fmt::format(" {}\n", total);
  }
  return folded;
}

}  // namespace prof
