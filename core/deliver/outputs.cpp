#include "core/deliver/outputs.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "jit/runtimes/frame_roles.h"
#include "symbolize/symbolizer.h"

namespace prof {
namespace {

const Format* choose_format(const std::string& path, bool for_comparisons) {
  if (const Format* format = format_of_path(path)) return format;
  if (OutputFile::is_stream(path)) return format_named("folded");
  throw UsageError(fmt::format("cannot tell the format of '{}' from its name", path),
                   fmt::format("end it in one of {}, or give --format", format_extensions(for_comparisons)));
}

/// A page has both spellings, and sees to that itself.
bool shortens_for(const Format& format, const View& view) {
  return format.name != "html" && view.shortens(format.name == "svg");
}

}  // namespace

void OutputPlan::apply_to(Profile& profile, Warnings& warnings) const {
  if (hides_runtime) hide_runtime(profile, frame_roles_of(profile));
  if (view.names == Names::kFull) use_full_names(profile);
  filters.apply_to(profile, warnings);
}

Outputs::Outputs(const OutputPlan& plan, bool use_default) : view_(plan.view), naming_(plan.naming) {
  for (const std::string& path : plan.paths) {
    const Format* format = plan.format != nullptr ? plan.format : choose_format(path, plan.is_for_comparisons);
    outputs_.push_back({OutputFile(path), format});
  }
  if (!outputs_.empty()) return;
  const Format* stored = format_of_path(kDefaultProfile);
  if (use_default) {
    const Format* format = plan.format != nullptr ? plan.format : stored;
    outputs_.push_back({OutputFile(fmt::format("prof{}", format->extensions.front()), true), format});
  } else if (plan.format != nullptr) {
    outputs_.push_back({OutputFile("-"), plan.format});
  }
}

std::string with_tag(std::string path, const std::string& tag, const Format* format) {
  if (format != nullptr) {
    for (const std::string_view extension : format->extensions) {
      if (!extension.empty() && path.ends_with(extension))
        return path.insert(path.size() - extension.size(), '.' + tag);
    }
  }
  return path + '.' + tag;
}

NamingOptions Outputs::naming() const {
  const bool is_stored =
      std::ranges::any_of(outputs_, [](const Output& output) { return output.format->keeps_everything; });
  NamingOptions naming = naming_;
  naming.inlines = view_.inlines;
  naming.lines = is_stored || view_.lines;
  return naming;
}

bool Outputs::uses_stdout() const {
  return std::ranges::any_of(outputs_, [](const Output& output) { return output.file.path() == "-"; });
}

bool Outputs::has_files() const {
  return std::ranges::any_of(outputs_, [](const Output& output) { return !OutputFile::is_stream(output.file.path()); });
}

bool Outputs::are_pictures() const {
  return std::ranges::all_of(
      outputs_, [](const Output& output) { return output.format->name == "html" || output.format->name == "svg"; });
}

bool Outputs::has_only_stored_files() const {
  return view_.min_percent == 0 && view_.names != Names::kShort &&
         std::ranges::all_of(outputs_, [](const Output& output) {
           return output.format == format_of_path(kDefaultProfile) || OutputFile::is_stream(output.file.path());
         });
}

Outputs::Outcome Outputs::write(const std::function<void(const Format&, const ByteSink&)>& produce,
                                const Rename& rename) {
  Outcome outcome;
  for (Output& output : outputs_) {
    const std::string path = rename ? rename(output.file.path(), *output.format) : output.file.path();
    if (path.empty()) continue;
    try {
      const auto in_format = [&](const ByteSink& out) { produce(*output.format, out); };
      path == output.file.path() ? output.file.write(in_format) : OutputFile(path).write(in_format);
      outcome.written.push_back(path);
    } catch (const Error& error) {
      outcome.failures.emplace_back(error.what());
    }
  }
  return outcome;
}

Outputs::Outcome Outputs::write(const Profile& profile, const Rename& rename) {
  View view = view_;
  // --value is for the main profile, and one written beside it may have other values.
  if (std::ranges::count(profile.value_types, view.value, &ValueType::name) == 0) view.value.clear();
  const bool prunes = view.min_percent > 0 && !outputs_.empty();
  const Profile pruned = prunes ? without_small_branches(profile, view) : Profile{};
  const Profile& whole = prunes ? pruned : profile;
  return write(
      [&](const Format& format, const ByteSink& out) {
        if (!shortens_for(format, view)) return format.write(whole, view, out);
        Profile shortened = whole;
        shorten_names(shortened);
        format.write(shortened, view, out);
      },
      rename);
}

Outputs::Outcome Outputs::write(const Comparison& comparison) {
  return write(
      [&](const Format& format, const ByteSink& out) {
        if (format.write_comparison == nullptr)
          throw Error(fmt::format("the {} format cannot hold a difference", format.name),
                      "write .html, .svg, .folded or .pb.gz");
        if (!shortens_for(format, view_)) return format.write_comparison(comparison, view_, out);
        Comparison shortened = comparison;
        shorten_names(shortened.profile);
        format.write_comparison(shortened, view_, out);
      },
      {});
}

}  // namespace prof
