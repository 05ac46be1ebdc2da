// The options that say where a profile goes and how it is shown, and the writing of it.
#pragma once

#include "cli/options/command_line.h"
#include "cli/terminal/console.h"
#include "core/deliver/output_file.h"
#include "core/profile/transform/filters.h"
#include "formats/format.h"
#include "symbolize/naming.h"

namespace prof {

constexpr std::string_view kDefaultProfile = "prof.pb.gz";

struct OutputOptions {
  std::vector<std::string> paths;
  const Format* format = nullptr;  ///< In place of what the extensions say.
  View view;
  bool full_names = false;
  bool hides_runtime = false;
  NamingOptions naming;

  Filters filters;
  bool has_min_percent = false;

  /// Where the profile goes, and how it is shown there.
  void declare_files(CommandLine& command_line);
  void declare_names(CommandLine& command_line);
  /// Its value, its filters and its names.
  void declare_content(CommandLine& command_line);
  /// The same with --pid, which while recording means to attach.
  void declare_for_stored(CommandLine& command_line);
  /// Makes the changes to names, frames and samples that were asked for.
  void apply_to(Profile& profile, Warnings& warnings) const;
};

/// NAME.TAG.EXTENSION, where the extension is one of `format`'s, which may be null.
std::string with_tag(std::string path, const std::string& tag, const Format* format);

class Outputs {
 public:
  /// Throws Error if a path has no known format, or cannot be written. With `use_default`, no path at all means the
  /// default profile.
  Outputs(const OutputOptions& options, bool use_default);

  /// The same formats under other names: NAME.TAG.EXTENSION. Streams give way to the default profile. Throws Error.
  Outputs tagged(const std::string& tag) const;

  /// What has to be looked up for these outputs, and no more.
  NamingOptions naming() const;
  bool uses_stdout() const;
  bool is_empty() const { return outputs_.empty(); }

  struct Outcome {
    std::vector<std::string> written;
    std::vector<std::string> failures;  ///< One line each.
  };
  /// A failure does not keep the others from being written.
  Outcome write(const Profile& profile) { return write(profile, false); }
  Outcome write(const Comparison& comparison);
  /// Leaves out the streams, where a later write would not replace this one.
  Outcome write_checkpoint(const Profile& profile) { return write(profile, true); }
  bool has_files() const;

 private:
  Outcome write(const Profile& profile, bool skips_streams);
  Outcome write_each(const std::function<void(const Format&, const ByteSink&)>& produce, bool skips_streams = false);

  struct Output {
    OutputFile file;
    const Format* format;
  };

  OutputOptions options_;
  std::vector<Output> outputs_;
};

/// Says what was written and what was not. Returns whether all was.
bool announce(const Outputs::Outcome& outcome, Console& console);

}  // namespace prof
