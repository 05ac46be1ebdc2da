#include "symbolize/symbolizer.h"

#include <fmt/core.h>

#include "core/base/text.h"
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

/// Builds one profile.
class Naming {
 public:
  Naming(const Symbolizer::Subject& subject, const NamingOptions& options, NameSources& sources)
      : recording_(subject.recording),
        values_(subject.values),
        options_(options),
        sources_(sources),
        generated_(recording_, subject.generated, profile_, table_),
        location_of_frame_(recording_.frames().size(), kNoIndex) {}

  Profile run(const ModuleTable& modules) && {
    std::map<uint32_t, std::vector<uint32_t>> by_module;  // By id, so the first program that ran comes first.
    std::vector<uint32_t> in_kernel;
    for (uint32_t index = 0; index < recording_.frames().size(); ++index) {
      const RawFrame& frame = recording_.frames()[index];
      if (frame.kind == RawFrame::Kind::kFile) by_module[frame.owner].push_back(index);
      if (frame.kind == RawFrame::Kind::kKernel) in_kernel.push_back(index);
    }
    for (auto& [id, frames] : by_module) {
      // Neighbours share their function, and often their names.
      std::ranges::sort(frames, {}, [&](uint32_t frame) { return recording_.frames()[frame].address; });
      name_module(modules.at(id), frames);
    }
    if (!in_kernel.empty()) name_kernel(in_kernel);

    for (const Thread& thread : recording_.threads()) {
      profile_.threads.push_back({thread.pid, thread.tid, printable(thread.process_name), printable(thread.name)});
    }
    profile_.samples.reserve(recording_.tallies().size());
    for (uint32_t tally = 0; tally < recording_.tallies().size(); ++tally) add_tally(tally);
    return std::move(profile_);
  }

 private:
  void add_location(uint32_t frame, uint32_t binary, const SourceFrames& names) {
    location_of_frame_[frame] =
        append(profile_.locations, Location{binary, recording_.frames()[frame].address, table_.lines_of(names)});
  }

  void name_module(const Module& module, const std::vector<uint32_t>& frames) {
    const auto report = [&](size_t done) {
      use_source_ = use_source_ && (!options_.on_progress ||
                                    options_.on_progress(fmt::format("naming {}: {} of {} addresses",
                                                                     base_name(module.path), done, frames.size())));
    };
    report(0);
    BinaryNames& names = sources_.of(module);
    const uint32_t binary = append(profile_.binaries, binary_of(module));
    profile_.binaries[binary].has_symbols = names.has_symbols();
    for (size_t done = 0; done < frames.size(); ++done) {
      if (done % 64 == 63) report(done);
      const ElfAddress address{recording_.frames()[frames[done]].address};
      if (done > 0 && address < names.same_until()) {
        location_of_frame_[frames[done]] = location_of_frame_[frames[done - 1]];
      } else {
        add_location(frames[done], binary, names.frames_at(address, use_source_));
      }
    }
  }

  void name_kernel(const std::vector<uint32_t>& frames) {
    const uint32_t binary = append(
        profile_.binaries, Binary{.path = std::string(kKernelPath), .start = uint64_t{1} << 63, .limit = UINT64_MAX});
    for (const uint32_t frame : frames) {
      const std::string symbol(sources_.kernel_symbol_at(recording_.frames()[frame].address));
      profile_.binaries[binary].has_symbols |= !symbol.empty();
      add_location(frame, binary, {{symbol.empty() ? std::string(kKernelPath) : short_name(symbol), symbol}});
    }
  }

  /// One tally becomes several samples if the code at one of its addresses changed between them.
  void add_tally(uint32_t index) {
    const Recording::Tally& tally = recording_.tallies()[index];
    std::vector<int64_t> rest = values_ != nullptr ? (*values_)[index] : std::vector{tally.count, tally.weight};
    if (tally.count == 0 && tally.weight == 0) return;  // It only marked where a thread was about to wait.
    std::vector<Nanoseconds> times(recording_.times_of(index).begin(), recording_.times_of(index).end());
    if (times.empty()) return add_sample(tally.key, std::move(rest), 0);
    std::ranges::sort(times);
    for (auto first = times.begin(); first != times.end();) {
      Nanoseconds change = INT64_MAX;
      for (uint32_t node = tally.key.leaf; node != Recording::kRoot; node = recording_.nodes()[node].parent) {
        const uint32_t frame = recording_.nodes()[node].frame;
        if (location_of_frame_[frame] == kNoIndex) change = std::min(change, generated_.next_change(frame, *first));
      }
      const auto last = std::lower_bound(std::next(first), times.end(), change);
      std::vector<int64_t> share;
      for (int64_t& value : rest) {
        const int64_t left = times.end() - first;
        share.push_back(value / left * (last - first) + value % left * (last - first) / left);
        value -= share.back();
      }
      add_sample(tally.key, std::move(share), *first);
      first = last;
    }
  }

  void add_sample(const Recording::Key& key, std::vector<int64_t> values, Nanoseconds time) {
    Sample sample{.values = std::move(values),
                  .thread = key.thread,
                  .end = key.end,
                  .stitch = key.stitch,
                  .seam = key.seam + uint32_t{key.is_waiting && key.seam > 0}};
    stack_.clear();
    if (key.is_waiting) stack_.push_back(table_.label(kWaitingLabel));
    for (uint32_t node = key.leaf; node != Recording::kRoot; node = recording_.nodes()[node].parent) {
      const uint32_t frame = recording_.nodes()[node].frame;
      stack_.push_back(location_of_frame_[frame] != kNoIndex ? location_of_frame_[frame]
                                                             : generated_.location_of(frame, time));
    }
    if (key.end == WalkEnd::kLost) stack_.push_back(table_.label(kLostLabel));
    if (key.end == WalkEnd::kUnsampled) stack_.push_back(table_.label(kUnsampledLabel));
    if (is_incomplete(key.end)) stack_.push_back(table_.label(kIncompleteLabel));
    sample.locations = stack_;
    table_.join_split_functions(sample);
    profile_.samples.push_back(std::move(sample));
  }

  const Recording& recording_;
  const std::vector<std::vector<int64_t>>* values_;
  const NamingOptions& options_;
  NameSources& sources_;
  Profile profile_;
  LocationTable table_{profile_};
  GeneratedNames generated_;
  std::vector<uint32_t> location_of_frame_;  ///< kNoIndex for an anonymous frame.
  std::vector<uint32_t> stack_;
  bool use_source_ = true;
};

}  // namespace

Symbolizer::Symbolizer(NamingOptions options, Warnings& warnings)
    : options_(std::move(options)), sources_(std::make_unique<NameSources>(options_, warnings)) {}

Symbolizer::~Symbolizer() = default;

void Symbolizer::prepare(const Module* module) { sources_->load_soon(module); }

void Symbolizer::forget(const Module& module) { sources_->forget(module); }

Profile Symbolizer::name(const Subject& subject) {
  Naming naming(subject, options_, *sources_);
  if (subject.on_generated_read) subject.on_generated_read();
  if (options_.on_progress) options_.on_progress("loading debug information");
  sources_->stop_loading();
  return std::move(naming).run(subject.modules);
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
