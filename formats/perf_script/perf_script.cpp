#include "formats/perf_script/perf_script.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "formats/perf_script/perf_script_line.h"
#include "formats/text_lines.h"

namespace prof {
namespace {

/// Empty lines are kept. Quoting, perf's header and its records that are not samples are passed over.
std::optional<std::string_view> next_line(TextLines& lines) {
  while (std::optional<std::string_view> line = lines.next_of_any_kind()) {
    while (line->starts_with('>')) line = trimmed(line->substr(1));
    const bool is_comment = line->starts_with("# ") || line == "#" || line->starts_with("```");
    if (!is_comment && (line->find("PERF_RECORD_") == std::string_view::npos)) return line;
  }
  return std::nullopt;
}

/// What the first lines say about the whole.
struct Layout {
  explicit Layout(std::string_view text) {
    constexpr int kLinesSeen = 300;
    TextLines lines(text);
    bool follows_frame = false;
    bool follows_gap = false;
    for (std::optional<std::string_view> line; count < kLinesSeen && (line = next_line(lines));) {
      if (line->empty()) {
        follows_gap = follows_frame;
        continue;
      }
      ++count;
      has_times |= has_time_field(*line);
      follows_frame = parse_script_frame(*line).has_value();
      has_chains |= std::exchange(follows_gap, false) || (follows_frame && lines.is_indented_by_tab());
      const bool ends_in_count = line->find_last_not_of("0123456789.") == line->find_last_of(" \t");
      if (!ends_in_count && (follows_frame || parse_script_sample(*line).frame)) ++with_address;
      is_folded &= ends_in_count && line->find_first_of(" \t") != std::string_view::npos;
    }
  }

  int count = 0;
  int with_address = 0;
  bool is_folded = true;
  bool has_times = false;
  bool has_chains = false;
};

ValueType value_type_of(std::string_view event) {
  if (event == "cpu-clock" || event == "task-clock") return {"cpu", "nanoseconds"};
  return {event == "page-faults"  ? "faults"
          : event == "cpu-cycles" ? "cycles"
          : event.empty()         ? "period"
                                  : printable(event),
          "count"};
}

std::string_view binary_path(const ScriptFrame& frame) {
  const std::string_view name = base_name(frame.module);
  if (frame.module.starts_with("[kernel.") || frame.address >> 48 == 0xffff) return kKernelPath;
  const bool is_map = name.starts_with("perf-") && name.ends_with(".map");
  if (is_map || name.starts_with("jitted-")) return frame.symbol.empty() ? "" : kJitPath;
  return frame.module.starts_with("//anon") ? "" : frame.module;
}

class Reader {
 public:
  explicit Reader(std::string_view text) : layout_(text), lines_(text) {}

  Profile read(std::string_view wanted) && {
    while (const std::optional<std::string_view> line = next_line(lines_)) take(*line);
    end_sample();
    if (!has_frames_) {
      throw Error("it is the text of `perf script`, with no addresses",
                  "add ip, sym and dso to its -F, or give the perf.data");
    }
    if (skipped_ > 0) {
      profile_.facts.warnings.push_back(fmt::format(
          "{}{} no part of a sample, and {} left out", first_skipped_,
          skipped_ == 1 ? " is" : fmt::format(" and {} more are", skipped_ - 1), skipped_ == 1 ? "was" : "were"));
    }
    keep_event(wanted);
    name_processes();
    return std::move(profile_);
  }

 private:
  struct Event {
    std::string_view name;
    std::vector<Sample> samples;
    SampleIndex known;
    std::optional<SampleLog> log{std::in_place};
    double weight = 0;
  };

  void take(std::string_view line) {
    if (line.empty()) {
      if (!layout_.has_times) end_sample();
      return;
    }
    if (layout_.has_times && has_time_field(line)) return begin_sample(parse_script_sample(line));
    const bool is_in_chain = layout_.has_chains && (lines_.is_indented_by_tab() || (sample_ && !layout_.has_times));
    if (const std::optional<ScriptFrame> frame = parse_script_frame(line, is_in_chain)) {
      if (!layout_.has_times && !layout_.has_chains) return begin_sample({.frame = frame});
      if (!layout_.has_times && !sample_) begin_sample({});
      return sample_ ? chain_.push_back(*frame) : skip();
    }
    ScriptFrame* latest = !chain_.empty() ? &chain_.back() : sample_ && sample_->frame ? &*sample_->frame : nullptr;
    const ScriptSample sample = parse_script_sample(line);
    if (latest != nullptr && !sample.frame && parse_script_source(line, *latest)) return;
    return layout_.has_times || (!layout_.has_chains && !sample.frame) ? skip() : begin_sample(sample);
  }

  void skip() {
    if (skipped_++ == 0) first_skipped_ = lines_.place();
  }

  void begin_sample(const ScriptSample& sample) {
    end_sample();
    sample_ = sample;
    sample_place_ = layout_.has_times || sample.tid || !sample.event.empty() ? "" : lines_.place();
  }

  uint32_t function_of(const ScriptFrame& frame, std::string_view path) {
    const auto [known, is_new] =
        functions_.try_emplace({frame.symbol, frame.file, path, frame.symbol.empty() ? frame.address : 0});
    if (!is_new) return known->second;
    const std::string symbol = printable(frame.symbol);
    const std::string stand_in = path.empty() ? std::string(kUnknownMappingLabel)
                                 : path == kKernelPath
                                     ? std::string(kKernelPath)
                                     : fmt::format("{}+{:#x}", printable(base_name(path)), frame.address);
    return known->second =
               append(profile_.functions, Function{symbol.empty() ? stand_in : symbol, symbol, printable(frame.file)});
  }

  /// All but the last of `frames` are inlined.
  uint32_t location_of(std::span<const ScriptFrame> frames) {
    const std::string_view path = binary_path(frames.back());
    key_.assign({frames.back().address});
    for (const ScriptFrame& frame : frames) key_.push_back(uint64_t{function_of(frame, path)} << 32 | frame.line);
    const auto [known, is_new] = locations_.try_emplace(key_);
    if (!is_new) return known->second;
    Location location{.address = frames.back().address};
    for (const uint64_t line : std::span(key_).subspan(1))
      location.lines.push_back({static_cast<uint32_t>(line >> 32), static_cast<uint32_t>(line)});
    if (!path.empty()) {
      const auto [binary, is_first] = binaries_.try_emplace(path);
      if (is_first) binary->second = append(profile_.binaries, Binary{.path = printable(path)});
      location.binary = binary->second;
    }
    return known->second = append(profile_.locations, std::move(location));
  }

  std::vector<uint32_t> stack_of(std::span<const ScriptFrame> frames) {
    std::vector<uint32_t> stack;
    while (!frames.empty()) {
      // perf may print an innermost inlined function under the name of the one that holds it, as if that had recurred.
      if (frames.size() > 1 && !frames[0].is_inlined && frames[1].is_inlined && frames[1].address == frames[0].address)
        frames = frames.subspan(1);
      size_t count = 1;
      while (count < frames.size() && frames[count - 1].is_inlined && frames[count].address == frames[0].address)
        ++count;
      stack.push_back(location_of(frames.first(count)));
      frames = frames.subspan(count);
    }
    return stack;
  }

  void end_sample() {
    if (!sample_) return;
    const ScriptSample sample = *std::exchange(sample_, std::nullopt);
    std::vector<ScriptFrame> frames = std::exchange(chain_, {});
    const bool has_chain = !frames.empty();
    // This is how perf ends a walk that has failed.
    const bool is_cut = has_chain && frames.back().address == UINT64_MAX;
    if (is_cut) frames.pop_back();
    if (!has_chain && sample.frame) frames = {*sample.frame};
    has_frames_ |= !frames.empty();
    if (frames.empty() && !sample_place_.empty()) {  // Nothing says that it is more than a line of prose.
      if (skipped_++ == 0) first_skipped_ = sample_place_;
      return;
    }
    if (sample.tid == 0 && sample.thread.starts_with("swapper")) return;  // An idle CPU.
    std::vector<uint32_t> stack = stack_of(frames);
    const bool is_whole = has_chain && !is_cut;
    if (!is_whole) stack.push_back(incomplete_);
    add(sample, profile_.stacks.add(stack), is_whole ? WalkEnd::kWhole : WalkEnd::kUnstated);
  }

  void add(const ScriptSample& sample, uint32_t stack, WalkEnd end) {
    const int32_t tid = sample.tid.value_or(0);
    const auto [thread, is_new_thread] = threads_.try_emplace({sample.pid.value_or(tid), tid, sample.thread});
    if (is_new_thread) {
      thread->second = append(
          profile_.threads, Thread{sample.pid.value_or(tid), tid, printable(sample.thread), printable(sample.thread)});
    }
    const auto [index, is_new_event] = event_indexes_.try_emplace(sample.event);
    if (is_new_event) index->second = append(events_, Event{sample.event});
    Event& event = events_[index->second];
    event.weight += static_cast<double>(sample.period.value_or(0));
    if (event.weight > 1e18) throw Error("its periods overflow at " + lines_.place(), "leave the period out of -F");
    const int64_t weight = sample.period.value_or(0);
    const uint32_t row = event.known.add(event.samples, {stack, {1, weight}, thread->second, end});
    if (!sample.time || *sample.time > 1e9) return event.log.reset();
    if (event.log) event.log->add(static_cast<Nanoseconds>(*sample.time * kSecond), row, 1, weight);
    first_time_ = std::min(first_time_, *sample.time);
    profile_.duration = std::max(profile_.duration, static_cast<Nanoseconds>((*sample.time - first_time_) * kSecond));
  }

  void keep_event(std::string_view wanted) {
    if (events_.empty()) events_.emplace_back();
    Event& chosen = *std::ranges::max_element(events_, {}, [&](const Event& event) {
      const std::string name = value_type_of(event.name).name;
      return name == wanted ? 2 : name == "cpu" || name == "cycles" ? 1 : 0;
    });
    profile_.value_types = {{"samples", "count"}};
    if (chosen.weight > 0) {
      profile_.period_type = profile_.value_types.emplace_back(value_type_of(chosen.name));
    } else if (!wanted.empty() && wanted == value_type_of(chosen.name).name) {
      profile_.value_types.front().name = wanted;
    }
    profile_.samples = std::move(chosen.samples);
    profile_.log = std::move(chosen.log);
    if (profile_.log) profile_.log->shift(-static_cast<Nanoseconds>(first_time_ * kSecond));
    int64_t count = 0;
    for (Sample& sample : profile_.samples) {
      count += sample.values.front();
      sample.values.resize(profile_.value_types.size());
    }
    profile_.period = static_cast<int64_t>(chosen.weight) / std::max<int64_t>(count, 1);
    std::set<std::string> others;
    for (const Event& event : events_) others.insert(value_type_of(event.name).name);
    others.erase(value_type_of(chosen.name).name);
    if (others.empty()) return;
    profile_.facts.warnings.push_back(
        fmt::format("it also has samples of {}; choose one with --value", fmt::join(others, ", ")));
  }

  /// perf gives the names of threads. A process has that of its main thread, if there is a sample of it.
  void name_processes() {
    std::map<int32_t, std::string> names;
    for (const Thread& thread : profile_.threads) {
      if (thread.tid == thread.pid) names[thread.pid] = thread.name;
    }
    for (Thread& thread : profile_.threads) {
      if (thread.tid != thread.pid && names.contains(thread.pid)) thread.process_name = names[thread.pid];
    }
  }

  const Layout layout_;
  TextLines lines_;
  Profile profile_;
  const uint32_t incomplete_ = profile_.add_label(kIncompleteLabel);
  std::optional<ScriptSample> sample_;
  std::string sample_place_;  ///< Empty if its line is clearly perf's.
  std::vector<ScriptFrame> chain_;
  bool has_frames_ = false;
  int64_t skipped_ = 0;
  std::string first_skipped_;
  double first_time_ = 1e9;
  std::vector<Event> events_;
  std::vector<uint64_t> key_;
  absl::flat_hash_map<std::string_view, uint32_t> event_indexes_;
  absl::flat_hash_map<std::string_view, uint32_t> binaries_;
  absl::flat_hash_map<std::tuple<std::string_view, std::string_view, std::string_view, uint64_t>, uint32_t> functions_;
  absl::flat_hash_map<std::vector<uint64_t>, uint32_t> locations_;
  absl::flat_hash_map<std::tuple<int32_t, int32_t, std::string_view>, uint32_t> threads_;
};

}  // namespace

bool is_perf_script(std::string_view text) {
  const Layout layout(text);
  return !layout.is_folded && (layout.has_times || 3 * layout.with_address >= layout.count);
}

Profile read_perf_script(std::string_view text, std::string_view wanted) { return Reader(text).read(wanted); }

}  // namespace prof
