#include "symbolize/symbolizer.h"

#include <fmt/format.h>

#include <cmath>
#include <ranges>

#include "core/base/text.h"
#include "core/profile/transform/allocator_frames.h"
#include "symbolize/demangle/demangle.h"
#include "symbolize/generated_names.h"
#include "symbolize/location_table.h"
#include "symbolize/name_sources.h"

namespace prof {
namespace {

Binary binary_of(const Module& module) {
  Binary binary{.path = printable(module.path), .build_id = module.build_id};
  if (!module.elf) return binary;
  for (const ElfFile::Segment& segment : module.elf->segments()) {
    if (!segment.executable) continue;
    if (binary.limit == 0) {
      binary.start = segment.range.start.value;
      binary.file_offset = segment.offset.value;
    }
    binary.limit = segment.range.end.value;
  }
  return binary;
}

/// Takes the part of `values` that goes with the first of a row's samples, which have `part` of its count and weight.
std::vector<int64_t> take_share(std::vector<int64_t>& values, std::array<int64_t, 2> part,
                                std::array<int64_t, 2> whole) {
  std::vector<int64_t> share;
  for (int64_t& value : values) {
    const size_t measure = share.empty() || whole[1] == 0 ? 0 : 1;
    share.push_back(part[measure] == whole[measure]
                        ? value
                        : std::llround(static_cast<long double>(value) * part[measure] / whole[measure]));
    value -= share.back();
  }
  return share;
}

/// Turns one cut's profile into a named one, in place.
class Naming {
 public:
  Naming(Cut& cut, const NamingOptions& options, NameSources& sources)
      : cut_(cut), options_(options), sources_(sources) {}

  void run() && {
    std::map<uint32_t, std::vector<uint32_t>> by_module;
    std::vector<uint32_t> in_kernel;
    std::vector<uint32_t> managed;
    if (options_.inlines || options_.lines) profile_.locations.reserve(cut_.frames.size() + RawFrame::kLabels.size());
    for (uint32_t index = 0; index < cut_.frames.size(); ++index) {
      const RawFrame& frame = cut_.frames[index];
      if (frame.kind == RawFrame::Kind::kFile) by_module[frame.owner].push_back(index);
      if (frame.kind == RawFrame::Kind::kKernel) in_kernel.push_back(index);
      if (frame.kind == RawFrame::Kind::kManaged) managed.push_back(index);
      if (frame.kind == RawFrame::Kind::kLabel)
        location_of_frame_[index] = table_.label(RawFrame::kLabels[frame.address]);
    }
    if (cut_.program != nullptr) {  // pprof takes the first mapping for the main binary.
      name_module(*cut_.program, by_module[cut_.program->id]);
      by_module.erase(cut_.program->id);
    }
    for (auto& [id, frames] : by_module) name_module(*cut_.modules.at(id), frames);
    if (!in_kernel.empty()) name_kernel(in_kernel);
    for (const uint32_t frame : managed)
      location_of_frame_[frame] = generated_.location_of_managed(frame, options_.inlines);
    for (Thread& thread : profile_.threads)
      thread = {thread.pid, thread.tid, printable(thread.process_name), printable(thread.name),
                printable(thread.full_name)};
    name_wakers();
    name_samples();
  }

 private:
  void add_location(uint32_t frame, uint32_t binary, const SourceFrames& names) {
    location_of_frame_[frame] =
        append(profile_.locations, Location{binary, cut_.frames[frame].address, table_.lines_of(names)});
  }

  void name_module(const Module& module, const std::vector<uint32_t>& frames) {
    const uint32_t binary = append(profile_.binaries, binary_of(module));
    if (frames.empty()) return;
    const auto report = [&](size_t done) {
      use_source_ = use_source_ && (!options_.on_progress ||
                                    options_.on_progress(fmt::format("naming {}: {} of {} addresses",
                                                                     base_name(module.path), done, frames.size())));
    };
    report(0);
    BinaryNames& names = sources_.of(module);
    profile_.binaries[binary].has_symbols = names.has_symbols();
    // Neighbours share their function, and often their names.
    std::vector<std::tuple<uint64_t, ElfAddress, uint32_t>> order;
    order.reserve(frames.size());
    for (const uint32_t frame : frames) {
      const ElfAddress address{cut_.frames[frame].address};
      order.emplace_back(names.place_of(address), address, frame);
    }
    std::ranges::sort(order);
    for (size_t done = 0; done < frames.size(); ++done) {
      if (done % 64 == 63) report(done);
      const auto [place, address, frame] = order[done];
      if (done > 0 && place == std::get<0>(order[done - 1]) && address < names.same_until()) {
        const uint32_t before = location_of_frame_[std::get<2>(order[done - 1])];
        location_of_frame_[frame] =
            options_.inlines || options_.lines
                ? append(profile_.locations, Location{binary, address.value, profile_.locations[before].lines})
                : before;
      } else {
        add_location(frame, binary, names.frames_at(address, use_source_));
      }
    }
  }

  void name_kernel(const std::vector<uint32_t>& frames) {
    const uint32_t binary = append(
        profile_.binaries, Binary{.path = std::string(kKernelPath), .start = uint64_t{1} << 63, .limit = UINT64_MAX});
    for (const uint32_t frame : frames) {
      const std::string symbol(sources_.kernel_symbol_at(cut_.frames[frame].address));
      profile_.binaries[binary].has_symbols |= !symbol.empty();
      add_location(frame, binary, {{symbol.empty() ? std::string(kKernelPath) : short_name(symbol), symbol}});
    }
  }

  uint32_t root_for(WalkEnd end) {
    if (end == WalkEnd::kWhole) return StackTable::kEmpty;
    return profile_.stacks.child(StackTable::kEmpty, table_.label(is_walk(end)            ? kIncompleteLabel
                                                                  : end == WalkEnd::kLost ? kLostLabel
                                                                                          : kUnsampledLabel));
  }

  uint32_t call(uint32_t parent, uint32_t frame, Nanoseconds time) {
    const uint32_t location = location_of_frame_[frame];
    return table_.call(parent, location != kNoIndex ? location : generated_.location_of(frame, time));
  }

  // A waker has no time, so code that has changed gets no name. Nor is a thread the cause of what an interrupt has left
  // to be done on its way out.
  void name_wakers() {
    if (profile_.wakers.empty()) return;
    const auto step = [&](uint32_t parent, uint32_t node) {
      const uint32_t frame = raw_[node].frame;
      return generated_.next_change(frame, INT64_MIN) == INT64_MAX
                 ? call(parent, frame, 0)
                 : table_.call(parent, table_.label(kUnknownMappingLabel));
    };
    const auto leaves_interrupt = [&](uint32_t index) {
      const Location& location = profile_.locations[index];
      return profile_.path_of(location) == kKernelPath &&
             profile_.functions[location.lines.back().function].name.find("irq_exit") != std::string::npos;
    };
    StackRewriter rewriter(raw_, profile_.stacks);
    absl::flat_hash_map<Waker, uint32_t> known;
    std::vector<uint32_t> places;
    for (Waker waker : std::exchange(profile_.wakers, {})) {
      waker.stack = rewriter.rewrite(waker.stack, step, root_for(waker.end));
      bool is_interrupted = false;
      for (const uint32_t location : profile_.stacks.frames(waker.stack)) is_interrupted |= leaves_interrupt(location);
      if (is_interrupted)
        waker = {profile_.stacks.child(StackTable::kEmpty, table_.label(kOutsideLabel)), waker.thread};
      places.push_back(intern(profile_.wakers, known, waker));
    }
    for (Sample& sample : profile_.samples) sample.waker = sample.waker == kNoIndex ? kNoIndex : places[sample.waker];
  }

  void name_samples() {
    const std::vector<uint8_t> varies = raw_.fold(uint8_t{0}, [&](uint8_t callers_vary, uint32_t frame) -> uint8_t {
      return callers_vary != 0 || generated_.next_change(frame, INT64_MIN) != INT64_MAX ? 1 : 0;
    });
    std::vector<Sample> samples = std::exchange(profile_.samples, {});
    std::vector<SampleLog::Entry> entries = profile_.log->take_entries();
    std::map<uint32_t, std::vector<SampleLog::Entry*>> varying;
    for (SampleLog::Entry& entry : entries) {
      if (varies[samples[entry.row].stack] != 0) varying[entry.row].push_back(&entry);
    }
    StackRewriter rewriter(raw_, profile_.stacks);
    std::vector<uint32_t> rows(samples.size(), kNoIndex);
    profile_.samples.reserve(samples.size());
    for (uint32_t row = 0; row < samples.size(); ++row) {
      Sample& sample = samples[row];
      // One without values has only marked where a thread was about to wait.
      if (varying.contains(row) || std::ranges::count(sample.values, 0) == std::ssize(sample.values)) continue;
      sample.stack = rewriter.rewrite(
          sample.stack, [&](uint32_t parent, uint32_t node) { return call(parent, raw_[node].frame, 0); },
          root_for(sample.end));
      rows[row] = index_.add(profile_.samples, std::move(sample));
    }
    for (SampleLog::Entry& entry : entries) entry.row = rows[entry.row];
    for (auto& [row, its] : varying) split(std::move(samples[row]), its);
    for (const SampleLog::Entry& entry : entries) {
      if (entry.row != kNoIndex) profile_.log->add(entry, entry.row);
    }
    profile_.log->shift(-cut_.start);
  }

  /// A row becomes several if the code at one of its addresses changed between its samples.
  void split(Sample rest, std::vector<SampleLog::Entry*>& entries) {
    std::ranges::stable_sort(entries, {}, &SampleLog::Entry::time);
    std::vector<StackTable::Node> path;
    for (uint32_t node = rest.stack; node != StackTable::kEmpty; node = raw_[node].parent) path.push_back(raw_[node]);
    const auto sum = [](auto first, auto last) {
      std::array<int64_t, 2> sums{};
      for (; first != last; ++first) sums = {sums[0] + (*first)->count, sums[1] + (*first)->weight};
      return sums;
    };
    std::array<int64_t, 2> left = sum(entries.begin(), entries.end());
    for (auto first = entries.begin(); first != entries.end();) {
      const Nanoseconds time = (*first)->time;
      const Nanoseconds doubt =
          (*first)->count > 1 ? profile_.log->step() : 0;  // Its samples may be that much earlier.
      Nanoseconds change = INT64_MAX;
      uint32_t stack = root_for(rest.end);
      for (const StackTable::Node& node : path | std::views::reverse) {
        const Nanoseconds next = generated_.next_change(node.frame, time - doubt);
        change = std::min(change, next);
        stack = next > time ? call(stack, node.frame, time) : table_.call(stack, table_.label(kUnknownMappingLabel));
        if (node.is_seam != 0) stack = profile_.stacks.as_seam(stack);
      }
      const auto last = std::ranges::lower_bound(std::next(first), entries.end(), change, {}, &SampleLog::Entry::time);
      const std::array<int64_t, 2> part = sum(first, last);
      const uint32_t row =
          index_.add(profile_.samples, {stack, take_share(rest.values, part, left), rest.thread, rest.end, rest.stitch,
                                        rest.labels, rest.waker, std::exchange(rest.heap_points, {})});
      left = {left[0] - part[0], left[1] - part[1]};
      for (; first != last; ++first) (*first)->row = row;
    }
  }

  Cut& cut_;
  const NamingOptions& options_;
  NameSources& sources_;
  Profile& profile_ = cut_.profile;
  const StackTable raw_ = std::exchange(profile_.stacks, {});
  LocationTable table_{profile_};
  GeneratedNames generated_{cut_, table_};
  SampleIndex index_;
  std::vector<uint32_t> location_of_frame_ =
      std::vector(cut_.frames.size(), kNoIndex);  ///< kNoIndex for an anonymous frame.
  bool use_source_ = true;
};

}  // namespace

Symbolizer::Symbolizer(NamingOptions options, Warnings& warnings)
    : options_(std::move(options)), sources_(std::make_unique<NameSources>(options_, warnings)) {}

Symbolizer::~Symbolizer() = default;

void Symbolizer::prepare(const Module* module) {
  if (module == nullptr) {
    sources_->kernel();
  } else if (!options_.debuginfod) {
    sources_->load(*module).read_ahead();
  }
}

Profile Symbolizer::name(Cut cut) {
  for (const std::shared_ptr<const Module>& module : cut.released) sources_->forget(*module);
  Naming(cut, options_, *sources_).run();
  if (cut.profile.facts.heap) {
    cut.profile.log.reset();  // It had only the times that naming needs.
    drop_allocator_frames(cut.profile);
  }
  return std::move(cut.profile);
}

void use_full_names(Profile& profile) {
  for (Function& function : profile.functions) {
    if (function.system_name.empty() || function.system_name == function.name) continue;
    // Ada's symbols say no more than its short names.
    if (is_mangled(function.system_name) || ada_name(function.system_name) != function.name)
      function.name = printable(full_name(function.system_name));
  }
}

}  // namespace prof
