#include "core/heap/diverter.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/machine/architecture.h"
#include "core/process/living_thread.h"
#include "core/unwind/rules/function_finder.h"

namespace prof {
namespace {

using wire::Plan;

// A compiler that sees all of a function may keep values across a call to it in registers that the ABI gives up, and
// the shim would overwrite them. It cannot have done so if the function may end up in code that it has not seen.
bool reaches_unseen_code(const ElfFile& file, ElfAddress start) {
  constexpr size_t kMostInstructions = 50'000;
  using Flow = Instruction::Flow;
  std::set<uint64_t> seen;
  for (std::vector<uint64_t> pending{start.value}; !pending.empty();) {
    const uint64_t address = pending.back();
    pending.pop_back();
    const auto instruction =
        seen.insert(address).second ? host_architecture().decode(file.bytes_at({address}), address) : std::nullopt;
    if (!instruction) continue;
    if (seen.size() > kMostInstructions || instruction->flow == Flow::kStubJump ||
        (instruction->flow == Flow::kCall && instruction->target == 0))
      return true;
    if (instruction->goes_on()) pending.push_back(address + instruction->length);
    if (instruction->target != 0) pending.push_back(instruction->target);
  }
  return false;
}

/// No code of it can have run while the pointers to its constructors are still as in its file.
bool awaits_relocation(int32_t pid, const Mapping& mapping) {
  const ElfFile::Section* constructors = mapping.elf()->section(".init_array");
  return constructors != nullptr && constructors->bytes.size() >= sizeof(uint64_t) &&
         read_value<uint64_t>(pid, mapping.to_process(constructors->range.start)) ==
             ByteReader(constructors->bytes).u64();
}

}  // namespace

static ProcessAddress free_region_below(const std::vector<ProcessRange>& taken, ProcessAddress address) {
  for (uint64_t start = address.value / Plan::kRegionSize * Plan::kRegionSize; start > Plan::kRegionSize;) {
    start -= Plan::kRegionSize;
    const auto overlaps = [&](ProcessRange range) {
      return range.start.value < start + Plan::kRegionSize && start < range.end.value;
    };
    const auto obstacle = std::ranges::find_if(taken, overlaps);
    if (obstacle == taken.end()) return {start};
    start = obstacle->start.value / Plan::kRegionSize * Plan::kRegionSize;
  }
  return {};
}

// Above a program lies the room that its heap grows into. But below a library, the stacks of threads may leave no gap
// within the reach of a jump.
ProcessAddress free_region_near(std::vector<ProcessRange> taken, ProcessAddress address) {
  constexpr uint64_t kNear = 32 << 20;
  const ProcessAddress below = free_region_below(taken, address);
  if (address - below < kNear) return below;
  std::ranges::sort(taken, {}, &ProcessRange::start);
  const auto aligned = [](ProcessAddress end) { return end + (0 - end.value) % Plan::kRegionSize; };
  ProcessAddress above = aligned(address);
  for (const ProcessRange& range : taken) {
    if (range.start < above + Plan::kRegionSize && above < range.end) above = aligned(range.end);
  }
  return above - address < address - below ? above : below;
}

const std::vector<AllocatorEntry>& Diverter::entries_of(const Module& module, bool is_program, Reach reach) {
  const auto [known, is_new] = entries_.try_emplace({module.id, reach});
  const std::string_view name = base_name(module.path);
  // Before glibc 2.32 its loader has a small malloc, for the time until libc's is there.
  if (!is_new || name.ends_with(wire::kShimName) || module.path.starts_with(wire::kAgentPath) ||
      starts_with_any(name, {"ld-linux", "ld-2."}))
    return known->second;
  AllocatorSurvey survey = survey_allocator(*module.elf, is_program, reach != Reach::kAtStart);
  if (reach == Reach::kAll && !survey.sanitizer.empty()) {
    entries_.erase(known);
    throw Error(fmt::format("{} is built with {}, which has its own allocator", name, survey.sanitizer),
                "profile a build without it");
  }
  if (is_program && !survey.sanitizer.empty()) {
    warnings_.add(fmt::format("{} is built with {}, so it is not in the profile; use a build without it", name,
                              survey.sanitizer));
  }
  if (!survey.hidden.empty()) {
    warnings_.add(
        fmt::format("{} has {} linked in, with no symbols for prof to divert it by, so the profile lacks its "
                    "allocations or shows freed blocks as live; keep the symbol table, or {}",
                    name, survey.hidden, kHeapAlternative));
  }
  if (survey.is_optimised_with_callers) {
    warnings_.add(
        fmt::format("the allocator in {} was optimised at link time, so calls of it that were inlined are "
                    "missing, and blocks that they free stay live; build the allocator without -flto",
                    name));
  }
  const auto is_unsafe = [&](const AllocatorEntry& entry) {
    return !survey.is_libcs && !reaches_unseen_code(*module.elf, entry.range.start);
  };
  if (const auto unsafe = std::ranges::find_if(survey.entries, is_unsafe); unsafe != survey.entries.end()) {
    warnings_.add(
        fmt::format("cannot safely divert {} in {}: its callers may rely on the registers that it leaves alone, so "
                    "that allocator is not in the profile; {}",
                    unsafe->name, name, kHeapAlternative));
    return known->second;
  }
  if (reach != Reach::kAll) return known->second = std::move(survey.entries);
  // One that the agent has to leave alone is seen if it calls another.
  const auto is_left_alone = [](const AllocatorEntry& entry) { return entry.may_throw && !entry.attempt; };
  if (std::erase_if(survey.entries, is_left_alone) > 0 && survey.may_hide_new) {
    warnings_.add(fmt::format(
        "without its symbols, prof cannot safely divert `new` in {}, so the profile may lack those allocations; keep "
        "the symbol table",
        name));
  }
  if (survey.sandboxing && !survey.entries.empty()) survey.entries.push_back(*survey.sandboxing);
  return known->second = std::move(survey.entries);
}

std::string Diverter::give_up_on(const Allocator& allocator, std::string_view reason) {
  std::string cause =
      fmt::format("cannot safely divert the allocator in {}: {}", base_name(allocator.mapping.module->path), reason);
  warnings_.add(fmt::format("{}, so the profile may lack its allocations; {}", cause, kHeapAlternative));
  return cause;
}

std::string Diverter::add_to_plan(Plan& plan, const Allocator& allocator, const wire::Handlers& handlers,
                                  ProcessAddress region) {
  const auto& [mapping, entries] = allocator;
  if (region.value == 0 || plan.count + entries.size() > Plan::kMostDiversions)
    return give_up_on(allocator, "there is no room for its stubs");
  uint32_t count = plan.count;
  for (const AllocatorEntry& entry : entries) {
    const bool attempts = entry.may_throw && entry.attempt && handlers[wire::Signature::kAttempt] != 0;
    Plan::Diversion& planned = plan.diversions[count];
    planned = {.function = mapping.to_process(entry.range.start).value,
               .stub_address = region.value + (count++ - plan.count) * Plan::kStubSize};
    const std::optional<Diversion> diversion =
        host_architecture().divert({.code = mapping.elf()->bytes_at(entry.range.start),
                                    .size = entry.range.size(),
                                    .address = planned.function,
                                    .stub_address = planned.stub_address + sizeof(wire::Entry),
                                    .handler = handlers[attempts ? wire::Signature::kAttempt : entry.signature.action],
                                    .argument = planned.stub_address});
    // A write to two pages could end after the first.
    if (!diversion || diversion->stub.size() + sizeof(wire::Entry) > Plan::kStubSize ||
        planned.function % page_size() + diversion->patch.size() > page_size())
      return give_up_on(allocator, "the first instructions of " + entry.name + " cannot be moved");
    const wire::Entry described{diversion->original, attempts ? mapping.to_process(*entry.attempt).value : 0,
                                entry.signature};
    std::memcpy(planned.stub.data(), &described, offsetof(wire::Entry, signature) + sizeof described.signature);
    std::ranges::copy(diversion->stub, planned.stub.begin() + sizeof described);
    std::ranges::copy(diversion->patch, planned.patch.begin());
    planned.patch_size = static_cast<uint32_t>(diversion->patch.size());
  }
  // With a way to free that is not watched, every block would look like a leak.
  plan.count = count;
  return {};
}

std::vector<Diverter::Allocator> Diverter::allocators_of(int32_t pid, Reach reach) {
  std::error_code ignored;
  const std::string program =
      std::filesystem::read_symlink(fmt::format("/proc/{}/exe", living_thread_of(pid)), ignored);
  std::vector<Allocator> allocators;
  for (const MappedFile& mapped : executable_mappings(pid)) {
    if (mapped.moved_text) continue;
    const Mapping mapping = resolve_mapping(mapped, modules_);
    if (mapping.elf() == nullptr || (reach == Reach::kLoading && !awaits_relocation(pid, mapping))) continue;
    // Where the loader has been run by name, it is what the kernel takes for the program.
    const bool is_program = mapped.path == program || (mapping.elf()->section(".interp") != nullptr &&
                                                       !base_name(mapped.path).starts_with("lib"));
    if (is_program && reach == Reach::kLoading) continue;
    const std::vector<AllocatorEntry>& entries = entries_of(*mapping.module, is_program, reach);
    if (entries.empty() || !mapping.range.contains(mapping.to_process(entries.front().range.start))) continue;
    allocators.push_back({mapping, entries});
    is_planned_[mapping.module->path] = true;
  }
  return allocators;
}

std::unique_ptr<Plan> Diverter::plan_for(int32_t pid, ProcessAddress handlers, Reach reach) {
  const std::vector<Allocator> allocators = allocators_of(pid, reach);
  if (allocators.empty()) return nullptr;
  auto plan = std::make_unique<Plan>();
  plan->is_of_jemalloc =
      allocators.size() == 1 && base_name(allocators.front().mapping.module->path).starts_with("libjemalloc.") &&
      std::ranges::none_of(allocators.front().entries,
                           [](const AllocatorEntry& entry) { return entry.name.ends_with("malloc"); });
  std::vector<ProcessRange> taken = mapped_ranges(pid);
  const std::optional<wire::Handlers> functions = read_value<wire::Handlers>(pid, handlers);
  for (const Allocator& allocator : allocators) {
    if (reach == Reach::kAtStart && list_threads(pid).size() != 1) {
      give_up_on(allocator, "threads were running before the shim started");
    } else if (!functions) {
      give_up_on(allocator, "prof may not read the process's memory");
    } else {
      const ProcessAddress region = free_region_near(taken, allocator.mapping.range.start);
      taken.push_back({region, region + Plan::kRegionSize});
      add_to_plan(*plan, allocator, *functions, region);
    }
  }
  return plan->count > 0 ? std::move(plan) : nullptr;
}

bool Diverter::note_loaded(const Module& module) {
  if (!module.elf || entries_of(module, false, Reach::kLoading).empty()) return false;
  is_planned_.try_emplace(module.path, false);
  return true;
}

void Diverter::warn_of_undiverted() {
  for (const auto& [path, is_planned] : is_planned_) {
    if (is_planned) continue;
    const std::string_view name = base_name(path);
    warnings_.add(
        fmt::format("{} has an allocator of its own, and was loaded in a way that prof's shim cannot follow, so "
                    "that is not in the profile; `prof heap -p PID --inject` sees it",
                    name));
  }
}

}  // namespace prof
