#include "formats/pprof/facts_json.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/profile/circumstances.h"
#include "formats/pprof/pprof.h"
#include "formats/summary/advice.h"

namespace prof {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kCommentStart = R"({"producer":"prof")";

std::vector<std::string> all_printable(std::vector<std::string> texts) {
  for (std::string& text : texts) text = printable(text);
  return texts;
}

constexpr auto kHeapNumbers = std::to_array<std::pair<const char*, int64_t HeapFacts::*>>({
    {"interval", &HeapFacts::interval},
    {"snapshot", &HeapFacts::snapshot},
    {"allocated_error", &HeapFacts::allocated_error},
    {"peak_error", &HeapFacts::peak_error},
    {"live_error", &HeapFacts::live_error},
    {"peak_nanoseconds", &HeapFacts::peak_time},
    {"lost_frees", &HeapFacts::lost_frees},
    {"doubted_bytes", &HeapFacts::doubted_bytes},
    {"timeline_step_nanoseconds", &HeapFacts::timeline_step},
});

constexpr auto kResidenceNumbers = std::to_array<std::pair<const char*, int64_t HeapFacts::Residence::*>>({
    {"nanoseconds", &HeapFacts::Residence::time},
    {"live", &HeapFacts::Residence::live},
    {"anonymous", &HeapFacts::Residence::anonymous},
    {"malloc_areas", &HeapFacts::Residence::malloc_areas},
    {"files", &HeapFacts::Residence::files},
    {"shared", &HeapFacts::Residence::shared},
});

Json to_json(const HeapFacts& facts) {
  Json json;
  for (const auto& [name, member] : kHeapNumbers) json[name] = facts.*member;
  json["timeline"] = facts.timeline;
  json["sizes"] = Json::array();
  for (const auto& size : facts.sizes)
    json["sizes"].push_back({{"limit", size.limit}, {"objects", size.objects}, {"bytes", size.bytes}});
  if (facts.period != 0) json["period"] = facts.period;
  if (facts.resident.empty()) return json;
  json["resident"] = facts.resident;
  for (const auto& [name, member] : kResidenceNumbers) json["widest_gap"][name] = facts.widest_gap.*member;
  return json;
}

HeapFacts heap_facts_from(const Json& json) {
  HeapFacts facts{.timeline = json.at("timeline")};
  for (const auto& [name, member] : kHeapNumbers) facts.*member = json.at(name);
  for (const Json& size : json.at("sizes"))
    facts.sizes.push_back({size.at("limit"), size.at("objects"), size.at("bytes")});
  facts.period = json.value("period", int64_t{0});
  facts.resident = json.value("resident", facts.resident);
  if (facts.resident.empty()) return facts;
  for (const auto& [name, member] : kResidenceNumbers)
    facts.widest_gap.*member = rounded(json.at("widest_gap").at(name));
  return facts;
}

/// Calls `visit` with the name and the member of each field.
template <class Seen, class Visit>
void each_field(Seen& seen, Visit visit) {
  visit("root", seen.is_root);
  visit("attach", seen.is_attach);
  visit("target_ended", seen.has_target_ended);
  visit("static", seen.is_static);
  visit("tasks_ended", seen.tasks_ended);
  visit("exit_nanoseconds", seen.exit_time);
  visit("stolen_nanoseconds", seen.stolen);
  visit("preempted_nanoseconds", seen.preempted);
  visit("busy_children", seen.busy_children);
  visit("children_nanoseconds", seen.children_cpu);
  visit("runtimes", seen.runtimes);
  visit("jvm_frame_pointers", seen.jvm_keeps_frame_pointers);
  visit("jvm_read", seen.jvm_was_read);
  visit("python_malloc", seen.python_uses_malloc);
  visit("small_rings", seen.has_small_rings);
  visit("throttled", seen.was_throttled);
  visit("kptr_restrict", seen.kptr_restrict);
  visit("tight_limit", seen.tight_limit);
}

Circumstances made_printable(Circumstances seen) {
  for (const auto& [name, path] : std::exchange(seen.runtimes, {})) seen.runtimes[printable(name)] = printable(path);
  seen.tight_limit = printable(seen.tight_limit);
  return seen;
}

Json to_json(const Circumstances& seen) {
  Json json;
  const Circumstances shown = made_printable(seen);
  each_field(shown, [&](const char* name, const auto& member) { json[name] = member; });
  return json;
}

Circumstances circumstances_from(const Json& json) {
  Circumstances seen;
  each_field(seen, [&](const char* name, auto& member) { member = json.value(name, member); });
  return made_printable(std::move(seen));
}

Json to_json(const RunFacts& facts) {
  Json json = {{"producer", "prof"},
               {"format_version", kFormatVersion},
               {"command", all_printable(facts.command)},
               {"pids", facts.pids},
               {"event", facts.event},
               {"frequency", facts.frequency},
               {"stack_size", facts.stack_size},
               {"kernel_sampled", facts.kernel_sampled},
               {"cpu_nanoseconds", facts.cpu_time},
               {"exit_status", facts.exit_status ? Json(*facts.exit_status) : Json()},
               {"warnings", all_printable(facts.warnings)},
               {"hints", all_printable(facts.hints)}};
  if (!facts.sampler.empty()) json["sampler"] = facts.sampler;
  if (facts.stop_frequency != 0) json["stop_frequency"] = facts.stop_frequency;
  if (facts.has_wakers) json["wakers"] = true;
  if (facts.monotonic_start != 0) json["monotonic_start_nanoseconds"] = facts.monotonic_start;
  if (facts.heap) json["heap"] = to_json(*facts.heap);
  if (!facts.scope.empty()) json["scope"] = printable(facts.scope);
  if (facts.circumstances) json["circumstances"] = to_json(*facts.circumstances);
  for (const auto& [key, value] : facts.labels) json["labels"][printable(key)] = printable(value);
  return json;
}

}  // namespace

std::string write_facts(const RunFacts& facts, const std::set<std::string>& with_symbols) {
  Json json = to_json(facts);
  for (const std::string& path : with_symbols) json["with_symbols"].push_back(printable(path));
  return json.dump();
}

std::optional<RunFacts> read_facts(std::string_view comment, std::set<std::string>& with_symbols) {
  if (!comment.starts_with(kCommentStart)) return std::nullopt;
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) { return depth < 16; };
  try {
    const Json json = Json::parse(comment, limit_depth);
    if (const int64_t version = json.at("format_version"); version > kFormatVersion) {
      throw Error(fmt::format("it is in format {}, and this prof reads up to {}", version, kFormatVersion),
                  "upgrade prof");
    }
    RunFacts facts{.command = all_printable(json.at("command")),
                   .pids = json.at("pids"),
                   .event = printable(json.at("event").get<std::string>()),
                   .frequency = json.at("frequency"),
                   .stack_size = json.at("stack_size"),
                   .kernel_sampled = json.at("kernel_sampled"),
                   .cpu_time = json.at("cpu_nanoseconds"),
                   .warnings = all_printable(json.at("warnings")),
                   .hints = all_printable(json.value("hints", std::vector<std::string>{}))};
    if (!json.at("exit_status").is_null()) facts.exit_status = json.at("exit_status");
    facts.sampler = printable(json.value("sampler", ""));
    facts.stop_frequency = json.value("stop_frequency", int64_t{0});
    facts.has_wakers = json.value("wakers", false);
    facts.monotonic_start = std::max(json.value("monotonic_start_nanoseconds", int64_t{0}), int64_t{0});
    facts.scope = printable(json.value("scope", ""));
    for (const auto& [key, value] : json.value("labels", decltype(facts.labels){}))
      facts.labels[printable(key)] = printable(value);
    if (json.contains("heap")) facts.heap = heap_facts_from(json.at("heap"));
    if (json.contains("circumstances"))
      facts.circumstances = std::make_shared<Circumstances>(circumstances_from(json.at("circumstances")));
    with_symbols.merge(json.value("with_symbols", std::set<std::string>{}));
    return facts;
  } catch (const Json::exception&) {
    throw Error("it is corrupt: its description of the run cannot be read", "copy or record it again");
  }
}

static std::string stats_of(const Profile& profile, const Quality& quality, std::span<const FunctionCost> costs,
                            const std::vector<std::string>& outputs) {
  constexpr size_t kHottest = 10;
  Json json = to_json(profile.facts);
  json.update({{"elapsed_seconds", to_seconds(profile.duration)},
               {"cpu_seconds", to_seconds(profile.facts.cpu_time)},
               {"samples", quality.walked},
               {"whole", quality.whole},
               {"incomplete", quality.walked - quality.whole},
               {"whole_percent", percent(quality.whole, quality.walked)},
               {"stitched", quality.stitched_live + quality.stitched_history},
               {"stitched_live", quality.stitched_live},
               {"stitched_history", quality.stitched_history},
               {"lost", quality.lost},
               {"unsampled", quality.unsampled},
               {"frames", quality.frames},
               {"named_frames", quality.named_frames},
               {"named_percent", percent(quality.named_frames, quality.frames)},
               {"named_jit_frames", quality.named_jit_frames},
               {"unnamed_jit_frames", quality.unnamed_jit_frames},
               {"walk_gaps", Json::array()},
               {"name_gaps", Json::array()},
               {"hottest", Json::array()},
               {"outputs", all_printable(outputs)}});
  for (size_t value = 0; value < profile.value_types.size(); ++value)
    json["totals"][profile.value_types[value].name] = total_of(profile, value);
  for (const Quality::WalkGap& gap : quality.walk_gaps) {
    const Advice advice = advice_for(gap, profile, quality);
    json["walk_gaps"].push_back({{"cause", name_of(gap.cause)},
                                 {"module", gap.module},
                                 {"samples", gap.samples},
                                 {"percent", percent(gap.samples, quality.walked)},
                                 {"reason", advice.reason},
                                 {"fix", advice.fix}});
  }
  for (const Quality::NameGap& gap : quality.name_gaps) {
    const Advice advice = advice_for(gap, profile);
    json["name_gaps"].push_back({{"module", gap.module},
                                 {"frames", gap.frames},
                                 {"percent", percent(gap.frames, quality.frames)},
                                 {"reason", advice.reason},
                                 {"fix", advice.fix}});
  }
  for (const FunctionCost& cost : costs.first(std::min(costs.size(), kHottest))) {
    if (cost.self == 0) continue;
    json["hottest"].push_back(
        {{"name", cost.name}, {"module", cost.module}, {"self", cost.self}, {"total", cost.total}});
  }
  return json.dump(2) + '\n';
}

std::string write_stats(const Profile& profile, const std::vector<std::string>& outputs) {
  return stats_of(profile, quality_of(profile), function_costs(profile, profile.value_index({}), true), outputs);
}

std::string write_stats(const Digest& digest, const std::vector<std::string>& outputs) {
  return stats_of(digest.leaves, digest.quality, digest.costs, outputs);
}

}  // namespace prof
