#include "core/deliver/destinations.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "core/base/error.h"
#include "formats/pprof/facts_json.h"
#include "jit/runtimes/frame_roles.h"

namespace prof {
namespace {

/// A recording may not be repeatable, so it is not given up because its destination has failed. Says where it is.
std::string rescue(std::string_view bytes) {
  constexpr std::string_view kExtension = ".pb.gz";
  const char* folder = std::getenv("TMPDIR");
  std::string path = fmt::format("{}/prof-XXXXXX{}", folder != nullptr ? folder : "/tmp", kExtension);
  Descriptor file(mkstemps(path.data(), kExtension.size()));
  if (!file) return "";
  if (write_all(file.get(), bytes) && file.close()) return fmt::format(" (the profile is saved in {})", path);
  unlink(path.c_str());
  return "";
}

}  // namespace

Destinations::Destinations(const DeliveryPlan& plan, ErrorSink on_error)
    : plan_(plan),
      outputs_(plan.output, true),
      hook_(plan.after_write, plan.timing.writes_periods(), std::move(on_error)) {
  if (!plan.stats_path.empty()) stats_.emplace(plan.stats_path);
}

void Destinations::resume(std::span<const int32_t> pids) {
  if (plan_.timing.writes_periods()) series_.resume(plan_.output.paths, pids.empty() ? getpid() : pids.front(), hook_);
}

// A later write to a stream would not replace this one.
Outputs::Outcome Destinations::write_checkpoint(Occasion occasion, const Profile& profile) {
  const auto unless_stream = [](const std::string& path, const Format& /*format*/) {
    return OutputFile::is_stream(path) ? "" : path;
  };
  if (occasion == Occasion::kCheckpoint) {
    stored_.start_afresh();
    has_checkpoint_ = stored_.has_sealed_parts() || outputs_.has_only_stored_files();
  }
  if (!has_checkpoint_) return outputs_.write(profile, unless_stream);
  stored_.add(profile);
  return write_stored(unless_stream);
}

Outputs::Outcome Destinations::write_stored(const Outputs::Rename& rename) {
  return outputs_.write([&](const Format& /*format*/, const ByteSink& out) { stored_.write(out); }, rename);
}

// A filter would miss in one part what another has.
bool Destinations::takes_parts() const {
  return outputs_.has_only_stored_files() && std::ranges::none_of(plan_.output.paths, OutputFile::is_stream) &&
         plan_.output.filters.is_empty() && !plan_.timing.every && !plan_.timing.refresh;
}

void Destinations::add_part(const Profile& part) {
  has_checkpoint_ = false;
  stored_.start_afresh();
  stored_.add(part);
  stored_.seal();
  if (plan_.is_quiet && !stats_) return;
  const std::optional<Profile> ranked = for_ranking(part);
  digest_.add(part, ranked ? *ranked : part);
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
    case Occasion::kPart: add_part(profile); return {};
    case Occasion::kSave: return outputs_.write(profile);
    case Occasion::kSnapshot:
      return write_tagged(std::to_string(profile.facts.heap ? profile.facts.heap->snapshot : ++snapshots_), profile);
    case Occasion::kBeside: return write_tagged("cpu", profile);
    case Occasion::kPeriod:
    case Occasion::kEnd:
      if (!plan_.writes_the_end) return {};
      if (stored_.has_sealed_parts()) {
        add_part(profile);
        Outputs::Outcome outcome = write_stored();
        outcome.digest = std::make_shared<Digest>(std::move(digest_).result(profile));
        return outcome;
      }
      return plan_.timing.writes_periods() ? series_.write(profile, outputs_) : outputs_.write(profile);
    default: return {};
  }
}

Outputs::Outcome Destinations::write(Occasion occasion, const Profile& profile) {
  constexpr int kMostRescues = 10;  // More could fill the temporary folder too.
  Outputs::Outcome outcome = write_files(occasion, profile);
  if (!is_final(occasion)) return outcome;
  if (outcome.written.empty() && !outcome.failures.empty() && occasion != Occasion::kSnapshot &&
      rescues_++ < kMostRescues) {
    std::string bytes = outcome.digest ? "" : write_pprof(profile);
    if (outcome.digest) stored_.write([&](std::string_view piece) { bytes += piece; });
    outcome.failures.back() += rescue(bytes);
  }
  if (occasion == Occasion::kPeriod || occasion == Occasion::kEnd || plan_.timing.last) {
    try {
      if (stats_)
        stats_->write(outcome.digest ? write_stats(*outcome.digest, outcome.written)
                                     : write_stats(profile, outcome.written));
    } catch (const Error& error) {
      outcome.failures.emplace_back(error.what());
    }
    for (const std::string& path : outcome.written) hook_.add(path);
  }
  has_failed_ |= !outcome.failures.empty();
  return outcome;
}

void Destinations::note_failure(Occasion occasion) {
  if (is_checkpoint(occasion)) has_checkpoint_ = false;
  has_failed_ |= is_final(occasion) || occasion == Occasion::kPart;
}

bool Destinations::poll() {
  const bool is_done = hook_.poll();
  series_.prune(hook_);
  return is_done;
}

}  // namespace prof
