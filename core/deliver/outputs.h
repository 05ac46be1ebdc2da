// Where a profile goes and how it is shown there, and the writing of it.
#pragma once

#include "core/deliver/output_file.h"
#include "core/profile/transform/digest.h"
#include "core/profile/transform/filters.h"
#include "core/profile/transform/time_window.h"
#include "formats/format.h"
#include "symbolize/naming.h"

namespace prof {

constexpr std::string_view kDefaultProfile = "prof.pb.gz";

struct OutputPlan {
  std::vector<std::string> paths;
  const Format* format = nullptr;  ///< In place of what the extensions say.
  bool is_for_comparisons = false;
  View view;
  bool has_min_percent = false;
  NamingOptions naming;
  bool hides_runtime = false;
  TimeWindow window;                      ///< For each file that is read.
  std::vector<std::string> marker_paths;  ///< Likewise, for their sum.
  Filters filters;

  /// Makes the changes to names, frames and samples that were asked for.
  void apply_to(Profile& profile, Warnings& warnings) const;
};

/// NAME.TAG.EXTENSION, where the extension is one of `format`'s, which may be null.
std::string with_tag(std::string path, const std::string& tag, const Format* format);

class Outputs {
 public:
  /// Throws Error if a path has no known format, or cannot be written. With `use_default`, no path at all means the
  /// default profile.
  Outputs(const OutputPlan& plan, bool use_default);

  /// What has to be looked up for these outputs, and no more.
  NamingOptions naming() const;
  /// In place of the plan's.
  void show(View view) { view_ = std::move(view); }
  bool uses_stdout() const;
  bool is_empty() const { return outputs_.empty(); }
  bool has_files() const;
  /// Whether none is of a format that programs read.
  bool are_pictures() const;
  /// Whether every file is the profile itself in the stored format.
  bool has_only_stored_files() const;

  struct Outcome {
    std::vector<std::string> written;
    std::vector<std::string> failures;  ///< One line each.
    /// Of all that the files hold, if the profile is only their last part.
    std::shared_ptr<const Digest> digest;
  };
  /// Gives the path to write in place of an output's own, or an empty one to leave it out.
  using Rename = std::function<std::string(const std::string& path, const Format& format)>;
  // A failure does not keep the others from being written.
  Outcome write(const Profile& profile, const Rename& rename = {});
  Outcome write(const Comparison& comparison);
  Outcome write(const std::function<void(const Format&, const ByteSink&)>& produce, const Rename& rename);

 private:
  struct Output {
    OutputFile file;
    const Format* format;
  };

  View view_;
  NamingOptions naming_;
  std::vector<Output> outputs_;
};

}  // namespace prof
