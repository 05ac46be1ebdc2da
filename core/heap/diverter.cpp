#include "core/heap/diverter.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "core/base/text.h"
#include "core/machine/architecture.h"
#include "core/process/procfs.h"
#include "core/unwind/rules/function_finder.h"

namespace prof {
namespace {

using wire::Plan;

/// The highest free region below `address`. Above a program lies the room that its heap grows into.
ProcessAddress free_region_below(const std::vector<ProcessRange>& taken, ProcessAddress address) {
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

}  // namespace

const std::vector<AllocatorEntry>& Diverter::entries_of(const Module& module, bool is_program) {
  const auto [known, is_new] = entries_.try_emplace(module.id);
  const std::string_view name = base_name(module.path);
  if (!is_new || name.ends_with(wire::kShimName)) return known->second;
  AllocatorSurvey survey = survey_allocator(*module.elf, is_program);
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
  const auto is_unsafe = [&](const AllocatorEntry& entry) {
    return !reaches_unseen_code(*module.elf, entry.range.start);
  };
  if (const auto unsafe = std::ranges::find_if(survey.entries, is_unsafe); unsafe != survey.entries.end()) {
    warnings_.add(
        fmt::format("cannot safely divert {} in {}: its callers may rely on the registers that it leaves alone, so "
                    "that allocator is not in the profile; {}",
                    unsafe->name, name, kHeapAlternative));
    return known->second;
  }
  return known->second = std::move(survey.entries);
}

std::string Diverter::add_to_plan(Plan& plan, const Mapping& mapping, const std::vector<AllocatorEntry>& entries,
                                  const wire::Handlers& handlers, ProcessAddress region) const {
  if (region.value == 0 || plan.count + entries.size() > Plan::kMostDiversions) return "there is no room for its stubs";
  uint32_t count = plan.count;
  for (const AllocatorEntry& entry : entries) {
    Plan::Diversion& planned = plan.diversions[count];
    planned = {.function = mapping.to_process(entry.range.start).value,
               .stub_address = region.value + (count++ - plan.count) * Plan::kStubSize};
    const std::optional<Diversion> diversion =
        host_architecture().divert({.code = mapping.elf()->bytes_at(entry.range.start),
                                    .size = entry.range.size(),
                                    .address = planned.function,
                                    .stub_address = planned.stub_address + sizeof(wire::Entry),
                                    .handler = handlers[entry.signature.action],
                                    .argument = planned.stub_address});
    if (!diversion || diversion->stub.size() + sizeof(wire::Entry) > Plan::kStubSize)
      return "the first instructions of " + entry.name + " cannot be moved";
    const wire::Entry described{diversion->original, entry.signature};
    std::memcpy(planned.stub.data(), &described, sizeof described);
    std::ranges::copy(diversion->stub, planned.stub.begin() + sizeof described);
    std::ranges::copy(diversion->patch, planned.patch.begin());
    planned.patch_size = static_cast<uint32_t>(diversion->patch.size());
  }
  // All or none: with a way to free that is not watched, every block would look like a leak.
  plan.count = count;
  return {};
}

std::unique_ptr<Plan> Diverter::plan_for(int32_t pid, ProcessAddress handlers) {
  std::error_code ignored;
  const std::string program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid), ignored);
  std::unique_ptr<Plan> plan;
  std::vector<ProcessRange> taken;
  wire::Handlers functions{};
  for (const MappedFile& mapped : executable_mappings(pid)) {
    const Mapping mapping = resolve_mapping(mapped, modules_);
    if (mapping.elf() == nullptr) continue;
    // Where the loader has been run by name, it is what the kernel takes for the program.
    const bool is_program = mapped.path == program || (mapping.elf()->section(".interp") != nullptr &&
                                                       !base_name(mapped.path).starts_with("lib"));
    const std::vector<AllocatorEntry>& entries = entries_of(*mapping.module, is_program);
    if (entries.empty() || !mapping.range.contains(mapping.to_process(entries.front().range.start))) continue;
    std::string problem;
    if (!plan) {
      plan = std::make_unique<Plan>();
      taken = mapped_ranges(pid);
    }
    if (list_threads(pid).size() != 1) {
      problem = "threads were running before the shim started";
    } else if (read_process_memory(pid, handlers, {reinterpret_cast<uint8_t*>(&functions), sizeof functions}) !=
               sizeof functions) {
      problem = "prof may not read the process's memory";
    } else {
      const ProcessAddress region = free_region_below(taken, mapping.range.start);
      taken.push_back({region, region + Plan::kRegionSize});
      problem = add_to_plan(*plan, mapping, entries, functions, region);
    }
    if (!problem.empty()) {
      warnings_.add(
          fmt::format("cannot safely divert the allocator in {}: {}, so the profile may lack its allocations; {}",
                      base_name(mapped.path), problem, kHeapAlternative));
    }
  }
  return plan && plan->count > 0 ? std::move(plan) : nullptr;
}

}  // namespace prof
