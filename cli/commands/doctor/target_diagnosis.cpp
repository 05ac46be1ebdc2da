#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "cli/commands/doctor/diagnosis.h"
#include "core/base/text.h"
#include "core/binary/dwarf_file.h"
#include "core/binary/go_table.h"
#include "core/heap/diverter.h"
#include "core/process/procfs.h"
#include "core/source/perf/perf_event.h"
#include "formats/summary/advice.h"
#include "jit/files/jit_files.h"
#include "jit/reading/reading.h"
#include "symbolize/debug_files/debug_files.h"

namespace prof {
namespace {

using Grade = Diagnosis::Grade;

Diagnosis examine_file(const ElfFile& file, DebugFiles& debug_files, const Circumstances& seen) {
  const std::string name(base_name(file.path()));
  if (!file.is_64_bit())
    return {Grade::kBad, name, "it is a 32-bit program, whose stacks are not walked", "rebuild it with -m64"};
  if (GoTable::find_in(file)) return {Grade::kGood, name, "Go's own table gives frames, names and lines"};
  const std::unique_ptr<ElfFile> debug = debug_files.find({file.path(), file.build_id(), &file});
  const auto either = [&](auto has) { return has(file) || (debug && has(*debug)); };
  const bool has_cfi = file.eh_frame_header() || file.section(".eh_frame") != nullptr ||
                       DwarfFile::offers(file, DwarfFile::Purpose::kFrames);
  const bool has_symbols = either([](const ElfFile& each) {
    return each.section(".symtab") != nullptr || each.section(".gnu_debugdata") != nullptr;
  });
  const bool has_lines =
      either([](const ElfFile& each) { return DwarfFile::offers(each, DwarfFile::Purpose::kSource); });
  Diagnosis found{
      has_cfi && has_symbols && has_lines ? Grade::kGood : Grade::kLimited, name,
      fmt::format("{}CFI, {} symbols, {}source lines{}", has_cfi ? "" : "no ", has_symbols ? "all" : "only exported",
                  has_lines ? "" : "no ", debug ? " (with " + debug->path() + ")" : "")};
  const Origin origin = origin_of(file.path(), seen);
  if (!has_cfi) {
    if (origin == Origin::kOwn) found.fix = "rebuild it with -fasynchronous-unwind-tables";
  } else if (found.grade != Grade::kGood && !debug) {
    found.fix = debug_file_fix(origin, has_symbols ? "rebuild it with -g" : "rebuild it with -g and do not strip it");
  }
  return found;
}

void note_runtime(const std::string& path, Circumstances& seen) {
  if (const Runtime* runtime = runtime_of_module(path)) seen.runtimes[std::string(runtime->name)] = path;
}

Diagnosis examine_allocator(const ElfFile& program) {
  const AllocatorSurvey survey = survey_allocator(program, true);
  const std::string instead = "run `prof heap -p PID`, which shows where it touches new memory";
  if (!survey.sanitizer.empty())
    return {Grade::kLimited, "allocator", fmt::format("{} refuses the heap shim", survey.sanitizer),
            "rebuild it without -fsanitize"};
  if (!survey.hidden.empty())
    return {Grade::kLimited, "allocator",
            fmt::format("{} is linked in, with no symbols to divert it by", survey.hidden), instead};
  return {Grade::kGood, "allocator",
          survey.entries.empty() ? "it is a shared library's"
                                 : fmt::format("it is linked in, with {} entry points", survey.entries.size())};
}

Diagnosis examine_runtime(const Runtime& runtime, std::string_view module, int32_t pid, const AddressSpace& space,
                          bool has_marker) {
  const std::string name(runtime.name);
  std::string preface;
  if (runtime.open_reader != nullptr) {
    ManagedFrames names;
    Reading reading(runtime, module, pid, names);
    const ReaderOpening& opening = reading.opening();
    if (reading.reader(space, now()) != nullptr)
      return {Grade::kGood, name, fmt::format("{} is read from outside, and needs no flags", opening.version)};
    if (opening.refusal.empty()) return {Grade::kLimited, name, "it is still starting", "try again in a moment"};
    preface = fmt::format("it cannot be read from outside, since {}; ", opening.refusal);
  }
  if (runtime.explain_lack_of_names == nullptr)
    return {Grade::kLimited, name, preface + "its stacks will be native ones"};
  const ProcessView view = ProcessView::of(pid, nullptr);
  if (has_marker || std::ranges::count(list_folder(*view.tmp), fmt::format("perf-{}.map", view.own_pid)) > 0)
    return {Grade::kGood, name, preface + "it writes the names of its generated code"};
  if (runtime.map_requests != nullptr && runtime.map_requests(0)->can_ask(view)) {
    return {preface.empty() ? Grade::kGood : Grade::kLimited, name,
            fmt::format("{}it can be asked for the names of its generated code, through {}", preface,
                        runtime.asked_through)};
  }
  return {Grade::kLimited, name, preface + "it gives no names for its generated code",
          runtime.explain_lack_of_names({view, module})};
}

}  // namespace

std::vector<Diagnosis> examine_program(const std::string& name, const std::vector<std::string>& debug_dirs) {
  std::unique_ptr<ElfFile> file = ElfFile::open(name);
  if (!file) file = ElfFile::open(find_program(name));
  if (!file)
    throw Error(fmt::format("'{}' is no ELF file that can be read", name),
                "name the program itself, not a script, or give -p PID");
  const NamingOptions options{.debug_dirs = debug_dirs};
  Warnings warnings;
  DebugFiles debug_files(options, warnings);
  Circumstances seen;
  note_runtime(file->path(), seen);
  std::vector<Diagnosis> found{examine_file(*file, debug_files, seen)};
  const bool is_library = (std::string(base_name(file->path())) + '.').find(".so.") != std::string::npos;
  if (!is_library) found.push_back(examine_allocator(*file));
  return found;
}

std::vector<Diagnosis> examine_process(int32_t pid, const std::vector<std::string>& debug_dirs) {
  const std::vector<MappedFile> mappings = executable_mappings(pid);
  if (mappings.empty()) {
    const Error refusal = explain_refusal(has_ended(pid) ? ESRCH : EACCES, pid);
    return {{Grade::kBad, "access", refusal.cause(), refusal.fix()}};
  }
  const NamingOptions options{.debug_dirs = debug_dirs};
  Warnings warnings;
  DebugFiles debug_files(options, warnings);
  ModuleTable modules;
  std::error_code ignored;
  const std::string program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), ignored);
  std::vector<Diagnosis> found;
  Circumstances seen;
  for (const MappedFile& mapped : mappings) note_runtime(mapped.path, seen);
  std::set<const Module*> examined{nullptr};
  const Runtime* runtime = nullptr;
  for (const MappedFile& mapped : mappings) {
    const Module* module = modules.open(mapped);
    if (!examined.insert(module).second || !module->path.starts_with('/')) continue;
    if (const Runtime* owner = runtime_of_module(module->path)) runtime = owner;
    found.push_back(module->elf ? examine_file(*module->elf, debug_files, seen)
                                : Diagnosis{Grade::kLimited, std::string(base_name(module->path)), module->problem,
                                            geteuid() == 0 ? "" : "run prof with sudo"});
    if (!module->elf || mapped.path != program) continue;
    found.push_back(examine_allocator(*module->elf));
    if (runtime != nullptr) continue;
    runtime = runtime_linked_into(*module);
    if (runtime != nullptr) seen.runtimes.try_emplace(std::string(runtime->name), module->path);
  }
  if (runtime == nullptr) return found;
  AddressSpace space;
  for (const MappedFile& mapped : mappings) space.add(resolve_mapping(mapped, modules));
  found.push_back(examine_runtime(*runtime, seen.runtimes[std::string(runtime->name)], pid, space,
                                  std::ranges::any_of(mappings, is_jitdump_marker, &MappedFile::path)));
  return found;
}

}  // namespace prof
