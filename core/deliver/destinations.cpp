#include "core/deliver/destinations.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "core/base/error.h"
#include "formats/pprof/facts_json.h"

namespace prof {
namespace {

/// A recording may not be repeatable, so it is not given up because its destination has failed. Says where it is.
std::string rescue(const Profile& profile) {
  constexpr std::string_view kExtension = ".pb.gz";
  const char* folder = std::getenv("TMPDIR");
  std::string path = fmt::format("{}/prof-XXXXXX{}", folder != nullptr ? folder : "/tmp", kExtension);
  Descriptor file(mkstemps(path.data(), kExtension.size()));
  if (!file) return "";
  if (write_all(file.get(), write_pprof(profile)) && file.close())
    return fmt::format(" (the profile is saved in {})", path);
  unlink(path.c_str());
  return "";
}

}  // namespace

Destinations::Destinations(const DeliveryPlan& plan, ErrorSink on_error)
    : plan_(plan), outputs_(plan.output, true), hook_(plan.after_write, std::move(on_error)) {
  if (!plan.stats_path.empty()) stats_.emplace(plan.stats_path);
}

// A later write to a stream would not replace this one.
Outputs::Outcome Destinations::write_checkpoint(Occasion occasion, const Profile& profile) {
  const auto unless_stream = [](const std::string& path, const Format& /*format*/) {
    return OutputFile::is_stream(path) ? "" : path;
  };
  if (occasion == Occasion::kCheckpoint) {
    checkpoint_.reset();
    if (outputs_.has_only_stored_files()) checkpoint_.emplace();
  }
  if (!checkpoint_) return outputs_.write(profile, unless_stream);
  checkpoint_->add(profile);
  return outputs_.write([&](const Format& /*format*/, const ByteSink& out) { checkpoint_->write(out); }, unless_stream);
}

// Streams give way to the default profile.
Outputs::Outcome Destinations::write_tagged(const std::string& tag, const Profile& profile) {
  const auto tagged = [&](const std::string& path, const Format& format) {
    return OutputFile::is_stream(path) ? "" : with_tag(path, tag, &format);
  };
  return outputs_.has_files() ? outputs_.write(profile, tagged)
                              : Outputs({.view = plan_.output.view}, true).write(profile, tagged);
}

Outputs::Outcome Destinations::write_files(Occasion occasion, const Profile& profile) {
  switch (occasion) {
    case Occasion::kIncrement:
    case Occasion::kCheckpoint: return write_checkpoint(occasion, profile);
    case Occasion::kSave: return outputs_.write(profile);
    case Occasion::kSnapshot:
      return write_tagged(std::to_string(profile.facts.heap.value_or(HeapFacts{}).snapshot), profile);
    case Occasion::kBeside: return write_tagged("cpu", profile);
    case Occasion::kPeriod:
    case Occasion::kEnd:
      if (!plan_.writes_the_end) return {};
      return plan_.timing.every ? series_.write(profile, outputs_) : outputs_.write(profile);
    default: return {};
  }
}

Outputs::Outcome Destinations::write(Occasion occasion, const Profile& profile) {
  constexpr int kMostRescues = 10;  // More could fill the temporary folder too.
  Outputs::Outcome outcome = write_files(occasion, profile);
  if (!is_final(occasion)) return outcome;
  if (outcome.written.empty() && !outcome.failures.empty() && occasion != Occasion::kSnapshot &&
      rescues_++ < kMostRescues)
    outcome.failures.back() += rescue(profile);
  if (occasion == Occasion::kPeriod || occasion == Occasion::kEnd) {
    try {
      if (stats_) stats_->write(write_stats(profile, outcome.written));
    } catch (const Error& error) {
      outcome.failures.emplace_back(error.what());
    }
    for (const std::string& path : outcome.written) hook_.add(path);
  }
  has_failed_ |= !outcome.failures.empty();
  return outcome;
}

void Destinations::note_failure(Occasion occasion) {
  if (is_checkpoint(occasion)) checkpoint_.reset();
  has_failed_ |= is_final(occasion);
}

bool Destinations::poll() {
  const bool is_done = hook_.poll();
  series_.prune(hook_);
  return is_done;
}

}  // namespace prof
