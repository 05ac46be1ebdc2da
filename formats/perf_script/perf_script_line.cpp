#include "formats/perf_script/perf_script_line.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "core/base/text.h"

namespace prof {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
using Words = std::vector<std::string_view>;

bool is_decimal(std::string_view word) { return !word.empty() && word.find_first_not_of("0123456789") == kNowhere; }

/// Names such as `dd`, `cc1` and `decade` are hexadecimal too.
bool is_address(std::string_view word, size_t shortest) {
  return word.size() >= shortest && parse_integer<uint64_t>(word, 16) &&
         (word.size() > 8 || word.find_first_of("0123456789") != kNowhere);
}

std::optional<double> parse_time(std::string_view word) {
  const size_t point = word.find('.');
  double seconds = 0;
  if (!word.ends_with(':') || point == kNowhere || word.size() < point + 8 || !is_decimal(word.substr(0, point)) ||
      std::from_chars(word.begin(), word.end(), seconds, std::chars_format::fixed).ptr != word.end() - 1)
    return std::nullopt;
  return seconds;
}

bool is_event(std::string_view word) { return word.size() > 1 && word.ends_with(':'); }

/// From "cycles:ppp:", "cpu_core/cycles/P:" or "sched:sched_switch:".
std::string_view event_name(std::string_view word) {
  word.remove_suffix(1);
  const size_t last = word.find_last_of(":/");
  if (last != kNowhere && word.find_first_not_of("ukhIGHpPSDWebR", last + 1) == kNowhere) word = word.substr(0, last);
  if (const size_t slash = word.find('/'); slash != kNowhere)  // What follows it is an event, or else terms.
    word = word.find('=') == kNowhere ? word.substr(slash + 1) : word.substr(0, slash);
  return word;
}

std::string_view without_offset(std::string_view text) {
  const size_t plus = text.rfind("+0x");
  return plus != kNowhere && parse_integer<uint64_t>(text.substr(plus + 3), 16) ? text.substr(0, plus) : text;
}

/// Both a symbol and a path may hold blanks and brackets of their own.
void split_module(std::string_view text, ScriptFrame& frame) {
  frame.symbol = text;
  int depth = 0;
  for (size_t index = text.ends_with(')') ? text.size() : 0; index-- > 0;) {
    depth += text[index] == ')' ? 1 : text[index] == '(' ? -1 : 0;
    if (depth > 0) continue;
    const std::string_view symbol = trimmed(text.substr(0, index));
    const std::string_view module = text.substr(index + 1, text.size() - index - 2);
    frame.is_inlined = module == "inlined";
    if ((index > 0 && symbol.size() == index) ||
        !(frame.is_inlined || starts_with_any(module, {"/", "[", "./"}) || without_offset(symbol) != symbol))
      break;
    frame.symbol = symbol;
    if (!frame.is_inlined) frame.module = without_offset(module);
    break;
  }
  frame.symbol = without_offset(frame.symbol);
  if (frame.symbol == "[unknown]") frame.symbol = {};
  if (frame.module == "[unknown]") frame.module = {};
}

/// Takes the ids and the CPU off the end of `words`. The rest is the thread's name.
void read_thread(Words& words, ScriptSample& sample) {
  const auto is_cpu = [](std::string_view word) {
    return word.size() > 2 && word.starts_with('[') && word.ends_with(']') &&
           parse_integer<int>(word.substr(1, word.size() - 2));
  };
  const auto is_id = [](std::string_view word) { return word.find_first_not_of("0123456789/-") == kNowhere; };
  const bool has_mode = words.size() > 1 && words.back().find_first_not_of("KUHGgMESp") == kNowhere;
  if (has_mode && (is_cpu(words.end()[-2]) || is_id(words.end()[-2]))) words.pop_back();
  if (!words.empty() && is_cpu(words.back())) words.pop_back();
  if (!words.empty() && is_id(words.back())) {
    std::string_view ids = words.back();
    if (ids.find('/') != kNowhere) sample.pid = parse_integer<int32_t>(take_until(ids, '/'));
    sample.tid = parse_integer<int32_t>(ids);
    words.pop_back();
  }
  if (!words.empty()) sample.thread = {words.front().begin(), words.back().end()};
}

/// With no time between them, a period is told from a thread's id by its size, its column's width or what precedes it.
bool ends_in_period(const Words& words) {
  constexpr int64_t kLargestTid = 1 << 22;
  constexpr ptrdiff_t kColumnWidth = 11;
  if (words.empty() || !is_decimal(words.back())) return false;
  if (parse_integer<int64_t>(words.back()) > kLargestTid) return true;
  if (words.size() < 2) return false;
  const std::string_view before = words.end()[-2];
  return words.back().end() - before.end() >= kColumnWidth || before.find_first_not_of("0123456789/[]") == kNowhere;
}

}  // namespace

bool has_time_field(std::string_view line) {
  if (line.find(':') == kNowhere) return false;
  for (std::string_view word; !(word = take_word(line)).empty();) {
    if (parse_time(word)) return true;
  }
  return false;
}

std::optional<ScriptFrame> parse_script_frame(std::string_view line, bool is_in_chain) {
  const std::string_view word = take_word(line);
  ScriptFrame frame{parse_integer<uint64_t>(word, 16).value_or(0)};
  if (frame.address == 0 && word != "0") return std::nullopt;
  line = trimmed(line);
  split_module(line, frame);
  // What was split off vouches for a short address.
  return (is_in_chain && word.size() == 3) || is_address(word, 4) || frame.symbol != line ? std::optional(frame)
                                                                                          : std::nullopt;
}

ScriptSample parse_script_sample(std::string_view line) {
  ScriptSample sample;
  Words words;
  for (std::string_view rest = line, word; !(word = take_word(rest)).empty();) words.push_back(word);
  const auto time = std::ranges::find_if(words, [](std::string_view word) { return parse_time(word).has_value(); });
  // The instruction's address is the last, after that of any data.
  auto end = words.end();
  for (auto word = time == words.end() ? words.begin() : time; word != words.end(); ++word) {
    const bool is_last = word + 1 == words.end();
    const bool is_number =
        is_decimal(*word) && (is_last ? word == words.begin() || !is_event(word[-1]) || word - 1 == time
                                      : is_event(word[1]) || is_decimal(word[1]) || word[1].starts_with("[0"));
    if (is_address(*word, 5) && !is_number) end = word;
  }
  if (end != words.end()) sample.frame = parse_script_frame({end->begin(), line.end()});

  if (time != words.end()) {
    sample.time = parse_time(*time);
    auto next = time + 1;
    if (next != end && is_decimal(*next)) sample.period = parse_integer<int64_t>(*next++);
    if (next != end && is_event(*next)) sample.event = event_name(*next);
    words.erase(time, words.end());
  } else {
    const auto event = std::find_if(words.begin(), end, is_event);
    if (event != end) sample.event = event_name(*event);
    words.erase(event, words.end());
    if (ends_in_period(words)) {
      sample.period = parse_integer<int64_t>(words.back());
      words.pop_back();
    }
  }
  read_thread(words, sample);
  return sample;
}

bool parse_script_source(std::string_view line, ScriptFrame& frame) {
  constexpr std::string_view kInlined = " (inlined)";
  const bool is_inlined = line.ends_with(kInlined);
  if (is_inlined) line.remove_suffix(kInlined.size());
  const size_t colon = line.rfind(':');
  const size_t bracket = line.rfind('[');
  const bool is_unknown = line.starts_with("??:") ||
                          (bracket != kNowhere && bracket > 0 && line[bracket - 1] != ' ' && line.ends_with(']') &&
                           parse_integer<uint64_t>(line.substr(bracket + 1, line.size() - bracket - 2), 16));
  const std::optional<uint32_t> number =
      colon == kNowhere ? std::nullopt : parse_integer<uint32_t>(line.substr(colon + 1));
  if (!is_unknown && !number) return false;
  frame.is_inlined |= is_inlined;
  if (!is_unknown) std::tie(frame.file, frame.line) = std::pair(line.substr(0, colon), *number);
  return true;
}

}  // namespace prof
