#include "core/source/recipes.h"

#include "core/process/procfs.h"

namespace prof {

void Recipes::look_at(int32_t pid, const Mapping& mapping, Known& known) {
  constexpr size_t kMostPrograms = 1 << 16;
  if (mapping.elf() == nullptr || !find_) return;
  const bool is_program = !std::exchange(known.has_program, true);
  if (is_program && plain_programs_.contains(mapping.module->id)) return;
  const std::optional<Recipe> recipe = find_(mapping, is_program);
  if (plain_programs_.size() == kMostPrograms) plain_programs_.clear();
  if (!recipe && is_program) plain_programs_.insert(mapping.module->id);
  // A part of the file may be mapped a second time, and that copy's variables are not in use.
  if (!recipe || known.found) return;
  has_found_any_ = true;
  known.found = std::make_shared<Found>(Found{*recipe, publish_ ? publish_(pid, *recipe) : nullptr});
}

const Recipe* Recipes::of(int32_t pid) {
  const auto [entry, is_new] = processes_.try_emplace(pid);
  Known& known = entry->second;
  if (is_new && pid > 0 && find_) {
    for (const MappedFile& mapped : executable_mappings(pid)) look_at(pid, resolve_mapping(mapped, modules_), known);
  }
  return known.found ? &known.found->recipe : nullptr;
}

void Recipes::note(const Event& event) {
  constexpr size_t kMostProcesses = 1 << 16;  // An exit may be lost, and a sample may follow one.
  const auto* loss = std::get_if<LossEvent>(&event.what);
  if (processes_.size() > kMostProcesses) processes_.clear();
  if (const auto* sample = std::get_if<SampleEvent>(&event.what)) {
    of(sample->pid);
  } else if (const auto* map = std::get_if<MapEvent>(&event.what)) {
    if (of(map->pid) == nullptr) look_at(map->pid, map->mapping, processes_[map->pid]);
  } else if (const auto* fork = std::get_if<ForkEvent>(&event.what); fork != nullptr && fork->pid != fork->parent_pid) {
    of(fork->parent_pid);
    processes_.insert_or_assign(fork->pid, Known(processes_[fork->parent_pid]));
  } else if (const auto* name = std::get_if<NameEvent>(&event.what); name != nullptr && name->is_exec) {
    processes_[name->pid] = {};
  } else if (const auto* exit = std::get_if<ExitEvent>(&event.what)) {
    if (exit->tid == exit->pid || exit->tid == ExitEvent::kAllThreads) forget(exit->pid);
  } else if (loss != nullptr && loss->any_record && event.time > doubted_ + kSecond) {
    doubted_ = event.time;
    absl::erase_if(processes_, [](const auto& each) { return !each.second.found; });
  }
}

}  // namespace prof
