#include "core/heap/inject/patches.h"

#include <fmt/format.h>

#include <set>

#include "core/base/error.h"
#include "core/heap/diverter.h"
#include "core/heap/inject/agent_image.h"
#include "core/machine/architecture.h"
#include "core/process/living_thread.h"
#include "core/process/scope.h"

namespace prof {
namespace {

Bytes before_of(const wire::Patch& patch) { return slice(patch.before, 0, patch.size); }
Bytes after_of(const wire::Patch& patch) { return slice(patch.after, 0, patch.size); }

bool has_bytes(int32_t tid, uint64_t address, Bytes expected) {
  std::vector<uint8_t> found(expected.size());
  return read_process_memory(tid, {address}, found) == found.size() && std::ranges::equal(found, expected);
}

/// Adds the starts of the instructions in `code` but the first, from which a thread could not go on.
void add_inner_places(std::vector<ProcessRange>& places, uint64_t address, Bytes code) {
  for (uint64_t offset = 0;;) {
    const std::optional<Instruction> instruction = host_architecture().decode(slice(code, offset), address + offset);
    if (!instruction || offset + instruction->length >= code.size()) return;
    offset += instruction->length;
    places.push_back({{address + offset}, {address + offset + 1}});
  }
}

void must_write(StoppedProcess& process, uint64_t address, Bytes bytes) {
  if (!process.write({address}, bytes))
    throw Error(fmt::format("cannot write to process {}: {}", process.pid(), errno_text(errno)), "run prof as root");
}

bool remove_patches(StoppedProcess& process, const HeapRing& ring) {
  const int32_t tid = process.threads().front();
  const std::vector<MappedFile> mappings = mappings_of(tid);
  const std::optional<ProcessAddress> agent = AgentImage::carried().find_in(mappings);
  if (!agent || !ring.is_among(mappings)) return true;  // It has execed, or another prof has come.
  must_write(process, agent->value + AgentImage::carried().mode, bytes_of(wire::AgentMode::kOff));
  const std::vector<wire::Patch> patches = listed_patches(tid, *agent);
  // A library may have been unloaded.
  const auto is_there = [&](const wire::Patch& patch) { return has_bytes(tid, patch.function, after_of(patch)); };
  std::vector<ProcessRange> places;
  for (const wire::Patch& patch : patches) add_inner_places(places, patch.function, after_of(patch));
  if (!process.clear(places)) return false;
  for (const wire::Patch& patch : patches) {
    if (is_there(patch)) must_write(process, patch.function, before_of(patch));
  }
  return true;
}

}  // namespace

std::vector<wire::Patch> listed_patches(int32_t tid, ProcessAddress agent) {
  const auto all = read_value<wire::Patches>(tid, agent + AgentImage::carried().patches).value_or(wire::Patches{});
  return {all.begin(), std::ranges::find(all, uint64_t{0}, &wire::Patch::function)};
}

bool apply_patches(StoppedProcess& process, ProcessAddress agent, const wire::Plan& plan,
                   std::span<const wire::Patch> patches) {
  std::vector<ProcessRange> places;
  for (const wire::Patch& patch : patches) {
    if (!has_bytes(process.threads().front(), patch.function, after_of(patch)))
      add_inner_places(places, patch.function, before_of(patch));
  }
  if (!process.clear(places)) return false;
  const int32_t tid = process.threads().front();
  std::vector<wire::Patch> listed = listed_patches(tid, agent);
  for (const wire::Patch& patch : patches) {
    if (!has_bytes(tid, patch.function, before_of(patch)) && !has_bytes(tid, patch.function, after_of(patch))) {
      throw Error(fmt::format("the allocator of process {} is not as in its file, so something else has patched it",
                              process.pid()),
                  fmt::format("end that debugger or tracer; or {}", kPageFaultAlternative));
    }
    if (std::ranges::count(listed, patch) == 0) listed.push_back(patch);
  }
  if (listed.size() > wire::Patches().size())
    throw Error(fmt::format("process {} has loaded too many allocators", process.pid()),
                std::string(kPageFaultAlternative));
  must_write(process, agent.value + AgentImage::carried().patches,
             {reinterpret_cast<const uint8_t*>(listed.data()), listed.size() * sizeof(wire::Patch)});
  for (const wire::Plan::Diversion& each : std::span(plan.diversions).first(plan.count)) {
    if (!has_bytes(tid, each.stub_address, each.stub)) must_write(process, each.stub_address, each.stub);
  }
  for (const wire::Patch& patch : patches) must_write(process, patch.function, after_of(patch));
  return true;
}

// A child that is forked meanwhile turns up in the next round.
std::vector<std::string> remove_all_patches(const HeapRing& ring) {
  constexpr int kMostRounds = 16;
  std::vector<std::string> failures;
  std::set<int32_t> seen;
  for (int rounds_left = kMostRounds; rounds_left > 0; --rounds_left) {
    bool has_found = false;
    for (const int32_t pid : Scope().processes()) {
      if (!seen.insert(pid).second || !ring.is_mapped_by(pid)) continue;
      const int32_t tid = living_thread_of(pid);
      const std::optional<ProcessAddress> agent = AgentImage::carried().find_in(mappings_of(tid));
      if (!agent || std::ranges::none_of(listed_patches(tid, *agent), [&](const wire::Patch& patch) {
            return has_bytes(tid, patch.function, after_of(patch));
          }))
        continue;
      has_found = true;
      try {
        StoppedProcess::hold(pid, [&](StoppedProcess& process) { return remove_patches(process, ring); });
      } catch (const Error& error) {
        failures.push_back(fmt::format(
            "the allocator of process {} keeps its jumps, which now lead straight back, since {}", pid, error.what()));
      }
    }
    if (!has_found) break;
  }
  return failures;
}

}  // namespace prof
