#include "cli/options/output_options.h"

#include <fmt/core.h>

#include <filesystem>

#include "jit/hide_runtime.h"
#include "symbolize/symbolizer.h"

namespace prof {
namespace {

template <class Describe>
std::string list_formats(Describe describe) {
  std::string list;
  for (const Format& format : formats()) list += fmt::format("{}{}", list.empty() ? "" : ", ", describe(format));
  return list;
}

std::string format_names() {
  return list_formats([](const Format& format) { return format.name; });
}

std::string format_extensions() {
  return list_formats([](const Format& format) { return format.extensions.front(); });
}

const Format* choose_format(const std::string& path) {
  if (const Format* format = format_of_path(path)) return format;
  if (OutputFile::is_stream(path)) return format_named("folded");
  throw UsageError(fmt::format("cannot tell the format of '{}' from its name", path),
                   fmt::format("end it in one of {}, or give --format", format_extensions()));
}

}  // namespace

void OutputOptions::declare_files(CommandLine& command_line) {
  command_line.option("-o,--output", "FILE", "write FILE (" + format_extensions() + ", or - for stdout); repeatable",
                      [this](const std::string& path) { paths.push_back(path); });
  command_line.option(
      "--format", "NAME", "override the extensions: " + format_names(), [this](const std::string& name) {
        format = format_named(name);
        if (format == nullptr)
          throw UsageError(fmt::format("there is no format '{}'", name), "give one of " + format_names());
      });
  command_line.flag("--no-inline", "leave out inlined frames", [this] { view.inlines = false; });
  command_line.flag("--lines", "add file:line to each frame", [this] { view.lines = true; });
  command_line.flag("--threads", "add a frame for the thread", [this] { view.threads = true; });
  command_line.flag("--annotate", "mark inlined and JIT frames, and stitched seams", [this] { view.annotate = true; });
  command_line.option("--min-percent", "PERCENT", "leave out rows and branches smaller than that",
                      [this](const std::string& text) {
                        view.min_percent = parse_percent("--min-percent", text);
                        has_min_percent = true;
                      });
}

void OutputOptions::declare_for_stored(CommandLine& command_line) {
  command_line.option("--pid", "PID", "keep only that process; repeatable, or a list with commas",
                      [this](const std::string& text) { parse_pids("--pid", text, filters.pids); });
  declare_content(command_line);
}

void OutputOptions::declare_content(CommandLine& command_line) {
  command_line.option("--value", "NAME", "which value to show, such as samples or cpu",
                      [this](const std::string& name) { view.value = name; });
  const auto add_to = [](std::vector<Pattern>& patterns) {
    return [&patterns](const std::string& text) { patterns.push_back(parse_pattern(text)); };
  };
  command_line.option("--focus", "REGEX", "keep only the stacks with a function that matches; repeatable",
                      add_to(filters.focus));
  command_line.option("--ignore", "REGEX", "drop those stacks; repeatable", add_to(filters.ignore));
  command_line.option("--thread", "REGEX|TID", "keep only those threads; repeatable", add_to(filters.threads));
  command_line.option("--hide-lib", "NAME", "leave out a library's frames, but no sample; repeatable",
                      [this](const std::string& name) { filters.hidden_libraries.push_back(name); });
  command_line.flag("--collapse-recursion", "show a cycle of calls once",
                    [this] { filters.collapses_recursion = true; });
  declare_names(command_line);
}

void OutputOptions::declare_names(CommandLine& command_line) {
  command_line.flag("--full-names", "keep parameter lists and hashes", [this] { full_names = true; });
  command_line.flag("--hide-runtime", "leave out the frames of interpreters and virtual machines",
                    [this] { hides_runtime = true; });
  command_line.option("--debug-dir", "DIR", "look for debug files in DIR too; repeatable",
                      [this](const std::string& folder) {
                        std::error_code ignored;
                        if (!std::filesystem::is_directory(folder, ignored)) {
                          throw UsageError(fmt::format("--debug-dir '{}' is not a folder", folder),
                                           "give the folder that holds the debug files");
                        }
                        naming.debug_dirs.push_back(folder);
                      });
  command_line.flag("--debuginfod", "fetch missing debug files from the servers in DEBUGINFOD_URLS", [this] {
    const char* servers = std::getenv("DEBUGINFOD_URLS");
    if (servers == nullptr || *servers == '\0')
      throw UsageError("--debuginfod has no server to ask", "set DEBUGINFOD_URLS");
    naming.debuginfod = true;
  });
  command_line.option(
      "--debuginfod-timeout", "TIME", "give up on a server that is silent for TIME (default 10s)",
      [this](const std::string& text) { naming.debuginfod_patience = parse_duration("--debuginfod-timeout", text); });
}

void OutputOptions::apply_to(Profile& profile, Warnings& warnings) const {
  if (hides_runtime) hide_runtime(profile);
  if (full_names) use_full_names(profile);
  filters.apply_to(profile, warnings);
}

Outputs::Outputs(const OutputOptions& options, bool use_default) : options_(options) {
  for (const std::string& path : options.paths) {
    const Format* format = options.format != nullptr ? options.format : choose_format(path);
    outputs_.push_back({OutputFile(path), format});
  }
  if (!outputs_.empty()) return;
  const Format* stored = format_of_path(kDefaultProfile);
  if (use_default) {
    const Format* format = options.format != nullptr ? options.format : stored;
    outputs_.push_back({OutputFile(fmt::format("prof{}", format->extensions.front()), true), format});
  } else if (options.format != nullptr) {
    outputs_.push_back({OutputFile("-"), options.format});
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

Outputs Outputs::tagged(const std::string& tag) const {
  Outputs other = *this;
  other.outputs_.clear();
  const auto add = [&](const std::string& path, const Format* format) {
    other.outputs_.push_back({OutputFile(with_tag(path, tag, format)), format});
  };
  for (const Output& output : outputs_) {
    if (!OutputFile::is_stream(output.file.path())) add(output.file.path(), output.format);
  }
  if (other.outputs_.empty()) add(std::string(kDefaultProfile), format_of_path(kDefaultProfile));
  return other;
}

NamingOptions Outputs::naming() const {
  const bool is_stored =
      std::ranges::any_of(outputs_, [](const Output& output) { return output.format->keeps_everything; });
  NamingOptions naming = options_.naming;
  naming.inlines = options_.view.inlines;
  naming.lines = is_stored || options_.view.lines;
  return naming;
}

bool Outputs::uses_stdout() const {
  return std::ranges::any_of(outputs_, [](const Output& output) { return output.file.path() == "-"; });
}

bool Outputs::has_files() const {
  return std::ranges::any_of(outputs_, [](const Output& output) { return !OutputFile::is_stream(output.file.path()); });
}

Outputs::Outcome Outputs::write_each(const std::function<void(const Format&, const ByteSink&)>& produce,
                                     bool skips_streams) {
  Outcome outcome;
  for (Output& output : outputs_) {
    if (skips_streams && OutputFile::is_stream(output.file.path())) continue;
    try {
      output.file.write([&](const ByteSink& out) { produce(*output.format, out); });
      outcome.written.push_back(output.file.path());
    } catch (const Error& error) {
      outcome.failures.emplace_back(error.what());
    }
  }
  return outcome;
}

Outputs::Outcome Outputs::write(const Profile& profile, bool skips_streams) {
  View view = options_.view;
  // --value is for the main profile, and one written beside it may have other values.
  if (std::ranges::count(profile.value_types, view.value, &ValueType::name) == 0) view.value.clear();
  const bool prunes = view.min_percent > 0 && !outputs_.empty();
  const Profile pruned = prunes ? without_small_branches(profile, view) : Profile{};
  return write_each(
      [&](const Format& format, const ByteSink& out) { format.write(prunes ? pruned : profile, view, out); },
      skips_streams);
}

Outputs::Outcome Outputs::write(const Comparison& comparison) {
  return write_each([&](const Format& format, const ByteSink& out) {
    if (format.write_comparison == nullptr)
      throw Error(fmt::format("the {} format cannot hold a difference", format.name),
                  "write .html, .svg, .folded or .pb.gz");
    format.write_comparison(comparison, options_.view, out);
  });
}

bool announce(const Outputs::Outcome& outcome, Console& console) {
  for (const std::string& path : outcome.written) {
    if (path != "-") console.say("wrote " + path);
  }
  for (const std::string& failure : outcome.failures) console.error(failure);
  return outcome.failures.empty();
}

}  // namespace prof
