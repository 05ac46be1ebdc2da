#include "cli/inputs.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "core/profile/merge.h"
#include "formats/input.h"
#include "formats/pprof.h"
#include "symbolize/allocator_frames.h"
#include "symbolize/mapped_addresses.h"
#include "symbolize/renaming.h"

namespace prof {
namespace {

/// Gives an Error that speaks of the input as "it" its subject.
template <class Work>
auto about(const char* verb, const std::string& path, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    throw std::runtime_error(
        fmt::format("cannot {} {}: {}", verb, path == "-" ? "standard input" : path, error.what()));
  }
}

Profile read_input(const std::string& path) {
  const Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  const bool is_huge = file && fstat(file.get(), &status) == 0 && std::cmp_greater(status.st_size, kLargestProfile);
  const std::optional<std::string> bytes = file && !is_huge ? read_all(file.get(), kLargestProfile) : std::nullopt;
  if (is_huge || (bytes && bytes->size() > kLargestProfile))
    throw Error(fmt::format("it is over the limit of {} MiB", kLargestProfile >> 20), "check that it is a profile");
  if (!bytes) throw Error(errno_text(errno), "name a profile, or make one with `prof record`");
  return read_profile(*bytes);
}

void add_names(Profile& profile, NamingOptions naming, Console& console, Warnings& warnings) {
  naming.on_progress = [&](const std::string& activity) {
    console.status(activity);
    return true;
  };
  if (profile.needs_names) {
    name_mapped_addresses(profile, naming, warnings);
    drop_allocator_frames(profile, true);
  } else if (!naming.debug_dirs.empty() || naming.debuginfod) {
    name_again(profile, naming, warnings);
  }
  console.clear_status();
}

}  // namespace

Profile load_profiles(const std::vector<std::string>& paths, const OutputOptions& options, Console& console) {
  // A reader that has seen enough, or a full disk, is dealt with where the write fails.
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  Warnings warnings;
  Profile sum;
  for (const std::string& path : paths) {
    Profile profile = about("read", path, [&] { return read_input(path); });
    if (std::ranges::any_of(profile.samples,
                            [](const Sample& sample) { return std::ranges::min(sample.values) < 0; })) {
      warnings.add(path +
                   " holds differences, so shares mean little and pictures show only what has grown; `prof diff` shows "
                   "both sides");
    }
    // A recording's own warnings were shown when it was made.
    for (const std::string& text :
         profile.facts.event.empty() ? std::exchange(profile.facts.warnings, {}) : std::vector<std::string>{})
      warnings.add(path + ": " + text);
    add_names(profile, options.naming, console, warnings);
    if (&path == &paths.front()) {
      sum = std::move(profile);
      sum.value_index(options.view.value);
    } else {
      about("merge", path, [&] { merge(sum, std::move(profile), options.view.value); });
    }
  }
  sum.source = paths.size() == 1 ? paths.front() : fmt::format("{} and {} more", paths.front(), paths.size() - 1);
  options.apply_to(sum, warnings);
  console.show(warnings);
  return sum;
}

}  // namespace prof
