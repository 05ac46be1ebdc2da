#include "tests/fuzz/targets.h"

#include "cli/commands/perf_input.h"
#include "core/base/error.h"
#include "core/binary/finding/elf_layout.h"
#include "core/binary/finding/zip_archive.h"
#include "core/binary/go_table.h"
#include "core/binary/package_index.h"
#include "core/profile/transform/filters.h"
#include "core/profile/transform/spans.h"
#include "core/profile/transform/time_window.h"
#include "core/profile/transform/waits.h"
#include "core/profile/view/display_text.h"
#include "core/source/perf/records/record_decoder.h"
#include "core/unwind/expression.h"
#include "core/unwind/rules/file_rules.h"
#include "formats/format.h"
#include "formats/gperftools/gperftools_cpu.h"
#include "formats/input.h"
#include "formats/markers/markers.h"
#include "formats/perf_script/perf_script.h"
#include "formats/pprof/facts_json.h"
#include "formats/pprof/pprof.h"
#include "formats/report/reports.h"
#include "formats/summary/summary.h"
#include "jit/files/jit_files.h"
#include "jit/runtimes/runtime.h"
#include "symbolize/binary_names.h"
#include "symbolize/demangle/demangle.h"
#include "tests/fuzz/hotspot_target.h"
#include "tests/fuzz/interpreters_target.h"
#include "tests/fuzz/v8_target.h"

namespace prof::test {
namespace {

void touch(Bytes bytes) {
  static volatile uint8_t last;
  if (!bytes.empty()) last = bytes.front() ^ bytes.back() ^ last;
}

void perf_records(Bytes input) {
  ByteReader reader(input);
  perf_event_attr attributes{};
  attributes.sample_type = kOwnSampleType | (reader.u16() & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_PERIOD));
  attributes.sample_regs_user = reader.u16();
  perf_event_mmap_page control{};
  control.data_head = reader.u16();
  std::vector<uint8_t> data(1024);
  std::ranges::copy(slice(input, 8, data.size()), data.begin());
  ModuleTable modules;
  RecordDecoder decoder(attributes, modules);
  std::array rings{Ring(control, data)};
  const auto time_of = [&](const RecordView& record) { return decoder.origin_of(record).time; };
  merge_rings(rings, time_of, [&](const RecordView& record, size_t /*ring*/) {
    if (std::optional<Event> event = decoder.decode(record)) for_each_span(*event, touch);
  });
}

void perf_data(Bytes input) {
  try {
    Warnings warnings;
    const std::string_view bytes = as_text(input);
    summary_lines(read_perf_data({memory_file(bytes), std::string(bytes.substr(0, 16))}, "", "",
                                 {.inlines = false, .lines = false}, warnings));
  } catch (const Error&) {
    return;  // A refusal is a right answer.
  }
}

void expression(Bytes input) {
  Expression operations;
  for (ByteReader reader(input); reader.remaining() > 0;) {
    operations.push_back({reader.u8(), static_cast<uint64_t>(reader.sleb128()), reader.u8()});
  }
  Registers registers;
  for (Register reg = 0; reg < 16; ++reg) registers.set(reg, reg * 8);
  evaluate(operations, {registers, StackMemory({16}, input, false), 64});
}

void go_table(Bytes input) {
  const std::optional<GoTable> table = GoTable::parse(input, {0x1000}, input);
  for (ElfAddress address{0x1000}; table && address.value < 0x3000; address = address + 97) {
    const std::optional<GoTable::Function> function = table->function_at(address);
    if (!function) continue;
    table->frame_size(*function, address);
    for (const GoTable::Frame& frame : table->frames_at(*function, address)) touch(as_bytes(frame.file));
  }
}

/// Shows what `read` gives in every way.
void show_all(const std::function<Profile()>& read) {
  const ByteSink sink = [](std::string_view text) { touch(as_bytes(text)); };
  try {
    Profile profile = read();
    summary_lines(profile);
    write_stats(profile, {});
    if (Profile part = profile; part.log) TimeWindow{kMillisecond, kSecond}.apply_to(part);
    const View view{.lines = true, .threads = true, .annotate = true, .min_percent = 10};
    Comparison comparison = compare({profile}, {profile}, {}, std::nullopt);
    comparison_report(comparison, view, {});
    for (const Format& format : formats()) {
      format.write(profile, view, sink);
      if (format.write_comparison != nullptr) format.write_comparison(comparison, view, sink);
    }
    Warnings warnings;
    if (Profile part = profile; !part.spans.empty()) Filters{.during = {Pattern(".")}}.apply_to(part, warnings);
    if (Profile part = profile; part.facts.has_wakers) charge_wakers(part);
    if (Profile part = profile; has_waits(part)) name_waits(part);
    Filters{.hidden_libraries = {"c"}, .collapses_recursion = true}.apply_to(profile, warnings);
    profile = without_small_branches(profile, view);
    flat_report(profile, view, {.screen = {60}});
    tree_report(profile, view, {.screen = {30}}, nullptr);
  } catch (const Error&) {
    return;  // A refusal is a right answer.
  }
}

void profile(Bytes input) {
  show_all([&] { return read_profile(as_text(input)); });
}

void markers(Bytes input) {
  show_all([&] {
    Profile profile{.value_types = {{"wall", "nanoseconds"}},
                    .facts = {.monotonic_start = 1},
                    .threads = {{1, 1}},
                    .samples = {{.values = {kSecond}}},
                    .log = SampleLog()};
    profile.log->add(kSecond, 0, 1, kSecond, ThreadState::kBlocked);
    Warnings warnings;
    add_spans(profile, read_markers(as_text(input)), warnings);
    return profile;
  });
}

void perf_script(Bytes input) {
  show_all([&] { return read_perf_script(as_text(input), "faults"); });
}

void gperftools_cpu(Bytes input) {
  show_all([&] { return read_gperftools_cpu(as_text(input)); });
}

void elf(Bytes input) {
  const std::unique_ptr<ElfFile> file = ElfFile::open(memory_file(as_text(input)), "/usr/fuzzed");
  if (!file) return;
  const Architecture* stated = architecture_for(file->machine());
  RuleSet rule_set(stated != nullptr ? *stated : host_architecture());
  FileRules rules(rule_set.architecture(), *file, rule_set);
  const NamingOptions options;
  Warnings warnings;
  DebugFiles debug_files(options, warnings);
  BinaryNames names({file->path(), file->build_id(), file.get()}, options, debug_files, warnings);
  const ElfFile::Segment* code = file->segment_at(file->entry());
  for (uint64_t step = 0; code != nullptr && step < 40; ++step) {
    const ElfAddress address = code->range.start + code->range.size() / 40 * step;
    rules.audit(address, step % 2 == 0);
    rules.may_lead_to(address, file->entry());
    names.frames_at(address, true);
  }
}

void zip(Bytes input) {
  for (const ZipMember& member : zip_members(input, [](std::string_view name) { return !name.ends_with('/'); })) {
    touch(as_bytes(member.name));
    touch(as_bytes(member.unpack()));
  }
}

/// The input is every section at once, and each of its words is tried as a unit's id.
void package_index(Bytes input) {
  for (ByteReader ids(slice(input, 0, 256)); ids.remaining() > 0;) {
    const SectionContents unit = extract_unit({input, input, input, input, input, input, input}, ids.u64());
    touch(as_bytes(elf_file_of(unit, 0)));
  }
}

/// The input is an archive, and then a process's memory.
void elf_layout(Bytes input) {
  touch(elf_file_at(input, 0));
  touch(elf_file_around(input, {4096}, 4096));
  constexpr ProcessAddress kStart{1 << 20};
  rebuild_loaded_file(kStart, [&](ProcessAddress address, std::span<uint8_t> out) {
    const Bytes memory = slice(input, address - kStart, out.size());
    std::ranges::copy(memory, out.begin());
    return !memory.empty() && out.size() <= (64 << 10);
  });
}

void symbol(Bytes input) {
  for (const auto demangle : {short_name, full_name, ada_name}) touch(as_bytes(demangle(as_text(input))));
  is_mangled(as_text(input));
}

void ask_about_all(const CodeMap& map, UnwindRecords& unwinding) {
  RuleSet rules(host_architecture());
  std::vector<ProcessAddress> addresses;
  for (const Code& code : map.all()) {
    addresses.push_back(code.range.start + code.range.size() / 2);
    unwinding.rule_at(addresses.back(), code.since, rules);
    for (const Runtime* runtime : runtimes()) {
      if (runtime->tidy != nullptr) runtime->tidy(code.name);
    }
  }
  std::ranges::sort(addresses);
  for (const CodeTimeline& timeline : map.timelines(addresses)) code_at(timeline, 1000);
}

void jitdump(Bytes input) {
  CodeMap map;
  UnwindRecords unwinding;
  const CycleClock cycles;
  JitdumpParser parser(map, unwinding, cycles);
  for (size_t offset = 0; offset < input.size(); offset += 37) parser.feed(as_text(slice(input, offset, 37)));
  parser.finish();
  ask_about_all(map, unwinding);
}

void perf_map(Bytes input) {
  CodeMap map;
  UnwindRecords unwinding;
  PerfMapParser parser;
  for (size_t offset = 0; offset < input.size(); offset += 37) {
    parser.feed(as_text(slice(input, offset, 37)), static_cast<Nanoseconds>(offset), map);
    if (input[offset] == '!') parser.restart(map);
  }
  parser.finish(map);
  ask_about_all(map, unwinding);
}

}  // namespace

std::span<const FuzzTarget> fuzz_targets() {
  static constexpr auto kTargets = std::to_array<FuzzTarget>({{"perf_records", perf_records},
                                                              {"perf_data", perf_data},
                                                              {"expression", expression},
                                                              {"go_table", go_table},
                                                              {"profile", profile},
                                                              {"markers", markers},
                                                              {"perf_script", perf_script},
                                                              {"gperftools_cpu", gperftools_cpu},
                                                              {"elf", elf},
                                                              {"elf_layout", elf_layout},
                                                              {"zip", zip},
                                                              {"package_index", package_index},
                                                              {"symbol", symbol},
                                                              {"jitdump", jitdump},
                                                              {"perf_map", perf_map},
                                                              {"hotspot", hotspot},
                                                              {"v8_heap", v8_heap},
                                                              {"interpreters", interpreters}});
  return kTargets;
}

}  // namespace prof::test
