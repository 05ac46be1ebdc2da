#include "cli/commands/inputs.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "cli/commands/perf_input.h"
#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/profile/transform/allocator_frames.h"
#include "core/profile/transform/merge.h"
#include "core/profile/transform/spans.h"
#include "formats/input.h"
#include "formats/markers/markers.h"
#include "formats/pprof/pprof.h"
#include "jit/runtimes/frame_roles.h"
#include "symbolize/installed_symbols.h"
#include "symbolize/mapped_addresses.h"
#include "symbolize/renaming.h"

namespace prof {
namespace {

std::string shown_name(const std::string& path) { return path == "-" ? "standard input" : path; }

/// Gives an Error that speaks of the input as "it" its subject.
template <class Work>
auto about(const char* verb, const std::string& path, Work work) {
  try {
    return work();
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("cannot {} {}: {}", verb, shown_name(path), explain(error)));
  }
}

Error unreadable() {
  const int error = errno;
  return {errno_text(error), error == EMFILE   ? "raise `ulimit -n`"
                             : error == EACCES ? "have its owner make it readable"
                                               : "name a profile, or make one with `prof record`"};
}

/// Enough to tell a perf.data by, and its form.
std::string read_start(const Descriptor& file) {
  std::string start;
  for (char byte = 0; start.size() < 16; start += byte) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), &byte, 1));
    if (count < 0) throw unreadable();
    if (count == 0) break;
  }
  return start;
}

/// Ctrl-C also ends a `perf record` that writes into the pipe, and what that has recorded is still wanted.
void outlast_one_interrupt() {
  struct sigaction action {};
  if (sigaction(SIGINT, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = [](int /*number*/) {};
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
}

Profile read_whole(const Descriptor& file, const struct stat& status, std::string bytes, std::string_view value) {
  const bool is_huge = std::cmp_greater(status.st_size, kLargestProfile);
  const std::optional<std::string> rest = is_huge ? "" : read_all(file.get(), kLargestProfile);
  if (!rest) throw unreadable();
  if (is_huge || bytes.size() + rest->size() > kLargestProfile)
    throw Error(fmt::format("it is over the limit of {} MiB", kLargestProfile >> 20), "check that it is a profile");
  return read_profile(bytes += *rest, value);
}

Profile read_input(const std::string& path, std::string_view value, const NamingOptions& naming, Warnings& warnings) {
  Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) throw unreadable();
  std::string start = read_start(file);
  if (is_perf_data(start)) {
    if (S_ISFIFO(status.st_mode)) outlast_one_interrupt();
    return read_perf_data({std::move(file), std::move(start)}, shown_name(path), value, naming, warnings);
  }
  Profile profile = read_whole(file, status, std::move(start), value);
  if (profile.needs_names) {
    name_mapped_addresses(profile, naming, warnings);
    if (profile.period_type.unit == "bytes") drop_allocator_frames(profile, true);
  } else if (!naming.debug_dirs.empty() || naming.debuginfod) {
    name_again(profile, naming, warnings);
  } else {
    use_installed_symbols(profile, naming);
  }
  return profile;
}

std::vector<NamedSpan> read_marker_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const std::optional<std::string> bytes = file ? read_all(file.get(), kLargestMarkerFile) : std::nullopt;
  if (!bytes) throw Error(errno_text(errno), "give --markers a file of spans");
  if (bytes->size() > kLargestMarkerFile)
    throw Error(fmt::format("it is over the limit of {} MiB", kLargestMarkerFile >> 20), "keep only the slow spans");
  return read_markers(*bytes);
}

void warn_of(Profile& profile, const std::string& path, Warnings& warnings) {
  if (std::ranges::any_of(profile.samples, [](const Sample& sample) { return std::ranges::min(sample.values) < 0; })) {
    warnings.add(path +
                 " holds differences, so shares mean little and pictures show only what has grown; `prof diff` shows "
                 "both sides");
  }
  // A recording's own warnings were shown when it was made.
  for (const std::string& text :
       profile.facts.event.empty() ? std::exchange(profile.facts.warnings, {}) : std::vector<std::string>{})
    warnings.add(path + ": " + text);
}

/// Each file is cut to the window while its times are still exact. That counts from the earliest start, so if this
/// turns out not to be `origin`, or the first file's, they are all read again.
Profile sum_of(const std::vector<std::string>& paths, const OutputPlan& plan,
               const std::function<Profile(const std::string&)>& read, HeapPeriods& periods,
               std::optional<Nanoseconds> origin = std::nullopt) {
  ProfileSum sum;
  Nanoseconds earliest = INT64_MAX;
  for (const std::string& path : paths) {
    Profile profile = read(path);
    if (&path == &paths.front()) profile.value_index(plan.view.value);
    const Nanoseconds start = std::max<Nanoseconds>(profile.start_time, 0);
    earliest = std::min(earliest, start);
    origin = origin.value_or(start);
    about("take a part of", path, [&] {
      if (!plan.window) return;
      if (profile.log && start == 0 && paths.size() > 1) throw Error("it does not say when it began", "give it alone");
      plan.window.apply_to(profile, std::max<Nanoseconds>(start - *origin, 0));
    });
    if (paths.size() > 1) periods.take_levels(profile);
    about("merge", path, [&] { sum.add(std::move(profile), plan.view.value); });
  }
  for (Profile& levels : periods.levels())
    about("merge", paths.back(), [&] { sum.add(std::move(levels), plan.view.value); });
  if (!plan.window || earliest == origin) return std::move(sum).result();
  if (std::ranges::any_of(paths, OutputFile::is_stream))
    throw Error("--from and --to count from the earliest file, and a pipe cannot be read twice",
                "give that file first");
  sum = ProfileSum();
  return sum_of(paths, plan, read, periods, earliest);
}

}  // namespace

Profile load_profiles(const std::vector<std::string>& paths, const OutputPlan& options, Console& console,
                      std::optional<NamingOptions> only, std::optional<std::vector<SteadyGrowth>>* growth) {
  // A reader that has seen enough is dealt with where the write fails.
  signal(SIGPIPE, SIG_IGN);
  Warnings warnings;
  NamingOptions naming = std::move(only).value_or(options.naming);
  naming.on_progress = [&](const std::string& activity) {
    console.status(activity);
    return true;
  };
  HeapPeriods periods([&](Profile& period) {
    Warnings passing;
    options.apply_to(period, passing);
    if (std::optional<Profile> ranked = for_ranking(period)) period = std::move(*ranked);
  });
  const auto read = [&](const std::string& path) {
    Profile profile = about("read", path, [&] { return read_input(path, options.view.value, naming, warnings); });
    console.clear_status();
    warn_of(profile, path, warnings);
    return profile;
  };
  Profile sum = sum_of(paths, options, read, periods);
  if (growth != nullptr) *growth = periods.growth();
  sum.source = paths.size() == 1 ? paths.front() : fmt::format("{} and {} more", paths.front(), paths.size() - 1);
  if (options.window && sum.samples.empty()) {
    sum.is_excerpt = true;
    warnings.add("no sample lies between --from and --to; both count from the start of the recording");
  }
  if (options.window && sum.log && sum.log->step() > sum.duration / 10) {
    warnings.add(
        fmt::format("there are so many samples that their times are only good to {:.3f} s; widen the window, or record "
                    "with --every",
                    to_seconds(sum.log->step())));
  }
  for (const std::string& path : options.marker_paths)
    add_spans(sum, about("read", path, [&] { return read_marker_file(path); }), warnings);
  console.show(warnings);
  options.apply_to(sum, warnings);
  console.show(warnings);
  return sum;
}

}  // namespace prof
