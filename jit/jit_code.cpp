#include "jit/jit_code.h"

#include <fmt/format.h>

#include "core/process/procfs.h"

namespace prof {

namespace {

/// The time before which a file cannot be that of a past process. perf's clock only stays near the monotonic one, and
/// both start again at each boot and stand still while the machine sleeps.
Nanoseconds earliest_write(Nanoseconds born) {
  constexpr Nanoseconds kClockSlack = 600 * kSecond;
  return born == 0 || born > now() ? INT64_MIN / 2 : born - kClockSlack - (now(CLOCK_BOOTTIME) - now());
}

void describe(const Code& code, ProcessAddress address, GeneratedCode& described) {
  described.name = code.name;
  if (code.lines == nullptr) return;
  const auto after = std::ranges::upper_bound(*code.lines, address - code.range.start, {}, &CodeLine::offset);
  if (after == code.lines->begin()) return;
  described.file = std::prev(after)->file;
  described.line = std::prev(after)->number;
}

}  // namespace

JitCode::Image& JitCode::start(const Process& process, Nanoseconds born) {
  on_exit(process.pid);
  live_[process.pid] = process.image;
  return images_[process.image] = Image{.pid = process.pid, .born = born};
}

JitCode::Image& JitCode::image_of(const Process& process) {
  const auto known = images_.find(process.image);
  return known != images_.end() ? known->second : start(process, is_live() ? start_time_of(process.pid) : 0);
}

JitFiles& JitCode::watch(Image& image) {
  if (!image.files) {
    image.contents = std::make_unique<Contents>();
    CodeMap& map = image.contents->map;
    if (!is_live()) map.distrust_times(Code::Source::kMap);
    if (has_other_clock()) map.distrust_times(Code::Source::kDump);
    image.files = std::make_unique<JitFiles>(
        past_ ? ProcessView::of_past(image.pid, past_->ended) : ProcessView::of(image.pid, image.inherited_view.get()),
        is_live() ? image.born : earliest_write(image.born), map, image.contents->unwinding, cycles_, warnings_);
    image.files->poll();
    image.had_map = image.files->has_map();
  }
  return *image.files;
}

void JitCode::look_into_program(Image& image, const Process& process) {
  if (image.runtime == nullptr && process.program != nullptr && !std::exchange(image.has_looked_into_program, true))
    recognise(image, runtime_linked_into(*process.program), process.program->path);
}

void JitCode::recognise(Image& image, const Runtime* runtime, std::string_view module) {
  // A JVM or Julia that is embedded in Python maps its library later, and is the one that generates code.
  if (runtime == nullptr) return;
  image.module = module;
  if (std::exchange(image.runtime, runtime) == runtime) return;
  const ProcessView& view = watch(image).view();
  environments_[runtime] = view.environment;
  image.conventions = runtime->conventions == nullptr ? FrameConventions{} : runtime->conventions(view);
  if (switches_.options().is_off) return;
  if (runtime->map_requests != nullptr) image.requests = runtime->map_requests(image.born);
  image.reading.reset();
  if (runtime->open_reader != nullptr && is_live() && switches_.options().walks_itself)
    image.reading = std::make_shared<Reading>(*runtime, module, image.pid, managed_);
}

Reading* JitCode::reading_of(const Process& process) {
  const auto found = images_.find(process.image);
  return found == images_.end() ? nullptr : found->second.reading.get();
}

RuntimeReader* JitCode::reader_of(const Process& process, Nanoseconds time, bool sample_has_capture) {
  if (sample_has_capture) look_into_program(image_of(process), process);
  Reading* reading = reading_of(process);
  return reading == nullptr ? nullptr : reading->reader(process.space, time);
}

void JitCode::note_stubs(Image& image, const MappedFile& mapped) {
  if (image.runtime != nullptr && image.runtime->keeps_code_in != nullptr && image.contents &&
      image.runtime->keeps_code_in(without_deleted_mark(mapped.path))) {
    image.contents->map.add_stubs(mapped.range);
  }
}

void JitCode::on_listed(const Process& process, std::span<const MappedFile> mappings) {
  Image& image = image_of(process);
  for (const MappedFile& mapped : mappings) {
    const std::string_view path = without_deleted_mark(mapped.path);
    recognise(image, runtime_of_module(path), path);
  }
  look_into_program(image, process);
  for (const MappedFile& mapped : mappings) {
    note_stubs(image, mapped);
    if (is_jitdump_marker(mapped.path)) watch(image).follow_marker(mapped);
  }
}

void JitCode::on_fork(const Process& child, const Process& parent, Nanoseconds time) {
  Image& older = image_of(parent);
  Image& image = start(child, time);
  image.inherited_view = older.files ? std::make_shared<ProcessView>(older.files->view()) : older.inherited_view;
  if (!older.files && !older.forked_from) return;
  older.has_children = true;
  image.forked_from = parent.image;
  image.runtime = older.runtime;
  image.conventions = older.conventions;
  image.reading = older.reading;
  image.module = older.module;
  // An interpreter goes on after a fork, and compiles more.
  if (image.reading && image.runtime->recipe_for != nullptr)
    image.reading = std::make_shared<Reading>(*image.runtime, image.module, image.pid, managed_);
}

void JitCode::on_exec(const Process& process, Nanoseconds time) {
  Nanoseconds born = started_;
  std::shared_ptr<const ProcessView> view;
  if (const auto before = live_.find(process.pid); before != live_.end()) {
    const Image& old = images_[before->second];
    // What the previous program wrote under this pid is stale for the new one.
    born = old.contents && !old.contents->map.all().empty() ? time : old.born;
    view = old.inherited_view;
    end(live_.extract(before).mapped(), End::kExec);
  }
  start(process, born).inherited_view = view;
}

void JitCode::on_mapping(const Process& process, const MapEvent& mapping) {
  Image& image = image_of(process);
  if (mapping.marker) note_stubs(image, *mapping.marker);
  if (mapping.marker && is_jitdump_marker(mapping.marker->path)) {
    watch(image).follow_marker(*mapping.marker);
    if (!is_live()) image.files->poll();
  } else if (mapping.mapping.module == nullptr) {
    image.sweep_until = now() + kSecond;
    watch(image);
    look_into_program(image, process);
  } else {
    recognise(image, runtime_of_module(mapping.mapping.module->path), mapping.mapping.module->path);
  }
}

bool JitCode::on_sample(const Process& process, std::span<const RawFrame> frames, bool has_generated_code,
                        Nanoseconds time) {
  constexpr Nanoseconds kYouth = 250 * kMillisecond;
  Image& image = image_of(process);
  ++image.samples;
  ++samples_;
  if (has_generated_code) {
    image.has_generated_frames = true;
    if (std::ranges::count(frames, RawFrame::Kind::kAnonymous, &RawFrame::kind) > 0) ++image.unread_samples;
    watch(image);
    if (image.requests && image.needs_files()) image.requests->want();
  }
  return !image.needs_files() && time - image.born < kYouth;
}

void JitCode::sweep(Image& image) {
  constexpr int kRestPerWork = 100;  // A server may have many thousands of files open.
  const Nanoseconds start = now();
  if (image.runtime == nullptr || start > image.sweep_until || start < image.next_sweep) return;
  switches_.sweep(*image.runtime, image.files->view());
  image.next_sweep = start + kRestPerWork * std::min(now() - start, kMillisecond);
}

void JitCode::poll() {
  if (now() - last_poll_ >= 5 * kMillisecond && is_live()) read_files();
}

void JitCode::ask_again_by(Nanoseconds time) {
  for (const auto& [pid, id] : live_) {
    if (const auto& requests = images_[id].requests) requests->ask_again_by(time);
  }
}

void JitCode::release_before(Nanoseconds time, const ProcessTable& processes) {
  constexpr Nanoseconds kLongestWritable = 5 * kSecond;
  // A forked child has a higher id than its parent, and sees the parent's code as it was at the fork.
  std::map<uint32_t, std::vector<Nanoseconds>> forks;
  for (auto next = images_.end(); next != images_.begin();) {
    auto& [id, image] = *--next;
    std::vector<Nanoseconds>& moments = forks[id];
    if (image.ended && *image.ended < time && moments.empty()) {
      next = images_.erase(next);
      continue;
    }
    if (image.forked_from) forks[*image.forked_from].push_back(image.born);
    if (!image.files || !image.contents->map.is_worth_compacting()) continue;
    std::erase_if(moments, [&](Nanoseconds moment) { return moment >= time; });
    moments.push_back(time);
    std::ranges::sort(moments);
    // V8 also lists bytecode, at ever new addresses in its heap, where nothing can run and nothing replaces it.
    const auto process = processes.all().find(image.pid);
    const auto is_data = [&](const Code& code) {
      return process != processes.all().end() && code.since < time - kLongestWritable &&
             process->second.space.find(code.range.start) == nullptr;
    };
    image.files->follow(image.contents->map.compact(moments, is_data));
    image.contents->unwinding.keep_only(image.contents->map);
  }
}

// A program that keeps making functions would otherwise fill the table, and then get no more names.
void JitCode::trim_managed_frames() {
  constexpr size_t kMostFunctions = 50'000;
  if (managed_.function_count() <= kMostFunctions) return;
  for (auto& [id, image] : images_) {
    if (image.reading) image.reading->start_afresh();
  }
  managed_ = {};
}

void JitCode::read_files() {
  constexpr Nanoseconds kSeldom = 250 * kMillisecond;
  const Nanoseconds before = std::exchange(last_poll_, now());
  const bool is_due = before / kSeldom != last_poll_ / kSeldom;
  for (const auto& [pid, id] : live_) {
    Image& image = images_[id];
    if (!image.files) continue;
    // A runtime that is being read seldom has files. One that is found late is dated from the look before.
    if (!is_due && !image.needs_files() && image.contents->map.all().empty()) continue;
    image.files->poll();
    sweep(image);
    if (image.requests) image.requests->poll(image.files->view(), warnings_);
  }
}

void JitCode::note_lack_of_names(const Image& image) {
  constexpr int64_t kFewestUnread = 100;  // A process's last moments may have that many.
  const Launch& launch = switches_.launch();
  const Runtime& runtime = *image.runtime;
  if (!image.needs_files()) {
    if (runtime.explain_unread_code == nullptr || image.unread_samples < kFewestUnread) return;
    const std::string fix = runtime.explain_unread_code(launch.command.empty());
    nameless_samples_[&runtime]["has code that could not be read; " + fix] += image.unread_samples;
    return;
  }
  if (runtime.explain_lack_of_names == nullptr) {
    if (image.reading)
      nameless_samples_[&runtime]["cannot be read from outside, since " + image.reading->opening().refusal] +=
          image.samples;
    return;
  }
  std::string explanation = is_live()
                                ? runtime.explain_lack_of_names({.view = image.files->view(),
                                                                 .module = image.module,
                                                                 .launch = launch.command.empty() ? nullptr : &launch,
                                                                 .is_off = switches_.options().is_off,
                                                                 .has_generated_frames = image.has_generated_frames})
                                : "have it write a jitdump or a perf map, or use `prof record`";
  if (image.reading && !explanation.empty())
    explanation =
        fmt::format("it cannot be read from outside, since {}; {}", image.reading->opening().refusal, explanation);
  if (!explanation.empty())
    nameless_samples_[&runtime]["gave no names for its own functions; " + explanation] += image.samples;
}

// After an exec, the files under this pid may already be the next program's. They are neither sought nor removed now.
void JitCode::end(uint32_t id, End how) {
  Image& image = images_[id];
  if (image.runtime != nullptr && how != End::kExec) watch(image);
  if (image.requests && how == End::kStillRunning) image.requests->finish(image.files->view(), warnings_);
  const bool was_asked = image.requests && image.requests->has_asked() && !image.had_map;
  image.requests.reset();
  if (image.files) {
    image.files->finish(image.has_generated_frames);
    const std::deque<Code>& codes = image.contents->map.all();
    for (const Runtime* runtime : runtimes()) {
      const bool is_its_map =
          !runtime->map_signature.empty() && !codes.empty() && codes.front().name.starts_with(runtime->map_signature);
      if (is_its_map) image.runtime = runtime;
    }
    if (image.runtime != nullptr && is_live())
      switches_.clear_up(*image.runtime, *image.files, was_asked, how != End::kExit);
    if (image.runtime != nullptr && codes.empty() && !image.forked_from && image.samples > 0) note_lack_of_names(image);
  }
  image.reading.reset();
  image.files.reset();
  image.inherited_view.reset();
  image.ended = now();
  if (!image.has_generated_frames && !image.has_children) images_.erase(id);
}

void JitCode::on_exit(int32_t pid) {
  if (const auto live = live_.extract(pid)) end(live.mapped(), End::kExit);
}

void JitCode::finish() {
  for (const auto& [pid, id] : std::exchange(live_, {})) end(id, End::kStillRunning);
}

FrameConventions JitCode::conventions_of(uint32_t image) const {
  const auto found = images_.find(image);
  return found == images_.end() ? FrameConventions{} : found->second.conventions;
}

const Rule* JitCode::rule_at(uint32_t image, ProcessAddress address, Nanoseconds time, RuleSet& rules) {
  if (has_other_clock()) return nullptr;  // They might be those of other code at that address.
  for (auto found = images_.find(image); found != images_.end();) {
    const Image& holder = found->second;
    if (const Rule* rule = holder.contents ? holder.contents->unwinding.rule_at(address, time, rules) : nullptr)
      return rule;
    time = holder.born;
    found = holder.forked_from ? images_.find(*holder.forked_from) : images_.end();
  }
  return nullptr;
}

std::vector<CodeTimeline> JitCode::timelines(uint32_t image, std::span<const ProcessAddress> addresses) const {
  std::vector<const Image*> lineage;
  for (auto found = images_.find(image); found != images_.end();) {
    lineage.push_back(&found->second);
    found = found->second.forked_from ? images_.find(*found->second.forked_from) : images_.end();
  }
  const CodeMap nothing;
  std::vector<CodeTimeline> timelines = nothing.timelines(addresses);
  std::vector<const Code*> inherited(addresses.size());
  std::ranges::reverse(lineage);
  for (const Image* heir : lineage) {
    std::ranges::transform(timelines, inherited.begin(),
                           [&](const CodeTimeline& line) { return code_at(line, heir->born); });
    timelines = (heir->contents ? heir->contents->map : nothing).timelines(addresses, inherited);
  }
  return timelines;
}

void JitCode::describe_frames(Cut& cut) const {
  const std::vector<RawFrame>& frames = cut.frames;
  std::map<uint32_t, std::map<ProcessAddress, uint32_t>> by_image;
  for (uint32_t index = 0; index < frames.size(); ++index) {
    if (frames[index].kind == RawFrame::Kind::kAnonymous)
      by_image[frames[index].owner][{frames[index].address}] = index;
    if (frames[index].kind == RawFrame::Kind::kManaged)
      cut.managed[index] = managed_.describe(static_cast<uint32_t>(frames[index].address));
  }
  for (const auto& [id, indexes] : by_image) {
    const auto image = images_.find(id);
    std::vector<ProcessAddress> addresses;
    for (const auto& [address, index] : indexes) addresses.push_back(address);
    const std::vector<CodeTimeline> all = timelines(id, addresses);
    auto timeline = all.begin();
    for (const auto& [address, index] : indexes) {
      CodeHistory& history = cut.generated[index];
      for (const auto& [since, code] : *timeline++) {
        history.push_back({since, image == images_.end() ? nullptr : image->second.runtime});
        if (code != nullptr) describe(*code, address, history.back());
      }
    }
  }
}

std::string JitCode::environments() const {
  std::string all;
  for (const auto& [runtime, environment] : environments_) all += environment;
  return all;
}

std::vector<std::string> JitCode::hints() const {
  std::vector<std::string> hints;
  for (const Runtime* runtime : runtimes()) {
    const auto nameless = nameless_samples_.find(runtime);
    if (nameless == nameless_samples_.end()) continue;
    for (const auto& [hint, samples] : nameless->second) {
      if (samples > samples_ / 20) hints.push_back(fmt::format("{} {}", runtime->name, hint));
    }
  }
  return hints;
}

}  // namespace prof
