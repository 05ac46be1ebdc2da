#include "core/heap/inject/injection.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/binary/symbol_table.h"
#include "core/heap/inject/agent_image.h"
#include "core/heap/inject/agent_loader.h"
#include "core/heap/inject/hazards.h"
#include "core/heap/inject/patches.h"
#include "core/process/living_thread.h"
#include "core/process/time_namespace.h"
#include "core/source/ptrace/tracer.h"

namespace prof {
namespace {

bool is_still_among(std::span<const MappedFile> lines, const Mapping& mapping) {
  return std::ranges::any_of(lines, [&](const MappedFile& line) {
    return line.range.start == mapping.range.start && line.range.end == mapping.range.end && line.is_executable &&
           !line.is_shared && without_deleted_mark(line.path) == mapping.module->path;
  });
}

}  // namespace

/// The entering of one process. What takes time is done between its stops, each of which checks that it still holds.
class Injection::Visit {
 public:
  Visit(Injection& owner, int32_t pid, const Recipe* recipe)
      : owner_(owner),
        pid_(pid),
        allocators_(owner.diverter_.allocators_of(pid, Diverter::Reach::kAll)),
        connection_{.lead_over_prof = clock_offset(living_thread_of(pid)) - own_clock_offset(),
                    .main_stack_top = first_stack_pointer(living_thread_of(pid)) + kAboveFirstFrame,
                    .recipe = recipe != nullptr ? *recipe : Recipe{}} {
    for (const MappedFile& mapped : executable_mappings(pid)) {
      const Mapping mapping = resolve_mapping(mapped, owner.modules_);
      if (mapping.elf() == nullptr || mapped.moved_text || mapped.path.starts_with(wire::kAgentPath)) continue;
      files_.push_back(mapping);
      if (mapped.path == "[vdso]") find_clock(mapping);
    }
    if (files_.empty() && !has_exited(pid)) throw explain_ptrace_refusal(EPERM, pid);
  }

  bool has_allocators() const { return !allocators_.empty(); }

  bool load(StoppedProcess& process) {
    const int32_t tid = process.threads().front();
    const std::vector<MappedFile> lines = mappings_of(tid);
    std::erase_if(files_, [&](const Mapping& file) { return !is_still_among(lines, file); });
    const std::optional<ProcessAddress> known = image_.find_in(lines);
    const bool has_ring = known && owner_.ring_.is_among(lines);
    if (known && !has_ring &&
        wire::Ring::is_open(read_value<uint32_t>(tid, *known + image_.ring + offsetof(wire::Ring, reader)).value_or(0)))
      throw Error(fmt::format("another prof is following the heap of process {}", pid_), "wait for it, or end it");
    const std::unique_ptr<BorrowedThread> thread = BorrowedThread::from(process, files_);
    if (!thread) return false;
    if (known && !has_ring) process.write(*known + image_.mode, bytes_of(wire::AgentMode::kOff));
    agent_ = has_ring ? *known : load_agent(process, *thread, owner_.ring_, known);
    return find_regions(*thread, mapped_ranges(tid), listed_patches(tid, agent_));
  }

  void plan() {
    wire::Handlers handlers = image_.handlers;
    for (uint64_t& handler : handlers) handler += agent_.value;
    std::string refusal;
    for (size_t index = 0; index < allocators_.size(); ++index) {
      const Mapping& mapping = allocators_[index].mapping;
      const uint32_t first = plan_->count;
      refusal = owner_.diverter_.add_to_plan(*plan_, allocators_[index], handlers, regions_[index]);
      for (const wire::Plan::Diversion& each : std::span(plan_->diversions).subspan(first, plan_->count - first)) {
        wire::Patch& patch =
            patches_.emplace_back(wire::Patch{each.function, each.stub_address, each.patch_size, {}, each.patch});
        std::ranges::copy(slice(mapping.elf()->bytes_at(mapping.to_elf({each.function})), 0, patch.size),
                          patch.before.begin());
      }
    }
    if (patches_.empty())
      throw Error(fmt::format("in process {}, prof {}", pid_, refusal), std::string(kPageFaultAlternative));
  }

  bool patch(StoppedProcess& process) {
    const int32_t tid = process.threads().front();
    const std::vector<MappedFile> lines = mappings_of(tid);
    const auto is_there = [&](const Diverter::Allocator& each) { return is_still_among(lines, each.mapping); };
    if (image_.find_in(lines) != agent_ || !std::ranges::all_of(allocators_, is_there))
      throw Error(fmt::format("process {} changed its program or its allocator just then", pid_), "try again");
    if (!apply_patches(process, agent_, *plan_, patches_)) return false;
    if (read_value<wire::AgentMode>(process.threads().front(), agent_ + image_.mode) != wire::AgentMode::kOff)
      return true;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the pointer is for the agent.
    connection_.ring = reinterpret_cast<wire::Ring*>(agent_.value + image_.ring);
    return process.write(agent_ + image_.connection, bytes_of(connection_)) &&
           process.write(agent_ + image_.mode, bytes_of(wire::AgentMode::kStarting));
  }

 private:
  static constexpr uint64_t kAboveFirstFrame = 64;

  void find_clock(const Mapping& vdso) {
    for_each_function(*vdso.elf(), [&](const Symbol& symbol, bool /*is_defined*/) {
      if (symbol.name != "__vdso_clock_gettime" && symbol.name != "__kernel_clock_gettime") return;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): likewise.
      connection_.clock = reinterpret_cast<decltype(connection_.clock)>(vdso.to_process(symbol.range.start).value);
    });
  }

  /// An earlier prof's stubs may still have threads in them, and serve again as they are.
  bool find_regions(BorrowedThread& thread, std::vector<ProcessRange> taken, std::span<const wire::Patch> listed) {
    for (const auto& [mapping, entries] : std::span(allocators_).subspan(regions_.size())) {
      const auto earlier =
          std::ranges::find(listed, mapping.to_process(entries.front().range.start).value, &wire::Patch::function);
      const ProcessAddress region = earlier != listed.end() ? ProcessAddress{earlier->stub_address}
                                                            : free_region_near(taken, mapping.range.start);
      if (earlier == listed.end() && region.value != 0 && !map_stub_region(thread, region)) return false;
      regions_.push_back(region);
      taken.push_back({region, region + wire::Plan::kRegionSize});
    }
    return true;
  }

  Injection& owner_;
  const AgentImage& image_ = AgentImage::carried();
  int32_t pid_;
  std::vector<Diverter::Allocator> allocators_;
  wire::Connection connection_;
  std::vector<Mapping> files_;
  ProcessAddress agent_;
  std::vector<ProcessAddress> regions_;  ///< By allocator.
  std::unique_ptr<wire::Plan> plan_ = std::make_unique<wire::Plan>();
  std::vector<wire::Patch> patches_;
};

Injection::Injection(HeapRing& ring, ModuleTable& modules, Warnings& warnings, bool leaves)
    : ring_(ring), modules_(modules), warnings_(warnings), diverter_(modules, warnings) {
  modules.supply(AgentImage::carried().path, AgentImage::carried().file);
  if (!leaves) return;
  guardian_.emplace(ring);
  ring.pay_for_memory();
}

void Injection::enter(int32_t pid, const Recipe* recipe) {
  const std::lock_guard lock(mutex_);
  Visit visit(*this, pid, recipe);
  if (has_exited(pid)) return;
  if (!visit.has_allocators())
    throw Error(fmt::format("process {} has no allocator that prof can divert", pid),
                std::string(kPageFaultAlternative));
  // Records name their process by the id that it knows itself by.
  if (pid_namespace_.value_or(pid_namespace_of(pid)) != pid_namespace_of(pid))
    throw Error(fmt::format("process {} is in another PID namespace than the others", pid),
                "give it a prof of its own");
  pid_namespace_ = pid_namespace_of(pid);
  refuse_if_hazardous(pid);
  if (!StoppedProcess::hold(pid, [&](StoppedProcess& process) { return visit.load(process); })) return;
  visit.plan();
  StoppedProcess::hold(pid, [&](StoppedProcess& process) { return visit.patch(process); });
  entered_.insert(pid);
  last_entry_ = now();
}

void Injection::enter_at_exec(int32_t pid, absl::FunctionRef<void()> start) {
  const std::lock_guard lock(mutex_);
  std::exception_ptr failure_to_start;
  const auto try_to_start = [&] {
    try {
      start();
    } catch (...) {
      failure_to_start = std::current_exception();
    }
  };
  try {
    StoppedProcess::hold_after_exec(pid, try_to_start, [&](StoppedProcess& process) {
      Visit visit(*this, pid, nullptr);
      if (!visit.has_allocators()) return entered_.insert(pid).second;  // The survey has said why, if it has one.
      if (!visit.load(process)) return false;
      visit.plan();
      return visit.patch(process) && entered_.insert(pid).second;
    });
  } catch (const Error& error) {
    warnings_.add(fmt::format("a static program's allocations are not in the profile, since {}", error.what()));
  }
  if (failure_to_start) std::rethrow_exception(failure_to_start);
}

bool Injection::forget(int32_t pid) {
  const std::lock_guard lock(mutex_);
  return entered_.erase(pid) > 0;
}

void Injection::leave() {
  const std::lock_guard lock(mutex_);
  if (!guardian_) return;
  ring_.close();
  try {
    for (std::string& failure : remove_all_patches(ring_)) warnings_.add(std::move(failure));
  } catch (const std::exception& failure) {
    warnings_.add(
        fmt::format("the target's allocator may keep its jumps, which now lead straight back: {}", failure.what()));
  }
  ring_.discard();
  guardian_.reset();
}

}  // namespace prof
