#include "core/unwind/rules/file_rules.h"

#include <deque>
#include <ranges>
#include <set>

#include "core/unwind/analysis/frame_evidence.h"
#include "core/unwind/rules/exception_landing.h"
#include "core/unwind/rules/go_rules.h"

namespace prof {
namespace {

/// An address within the instruction that the frame is executing.
ElfAddress within(ElfAddress pc, bool is_return_address) { return is_return_address ? pc - 1 : pc; }

/// Whether two rules find the same caller. They may well know different amounts about the other registers.
bool same_step(const Rule& a, const Rule& b) {
  return a.kind == b.kind && a.kind != Rule::Kind::kGeneral && a.cfa_offset == b.cfa_offset &&
         a.return_offset == b.return_offset && a.fp_offset == b.fp_offset;
}

}  // namespace

FileRules::FileRules(const Architecture& architecture, const ElfFile& file, RuleSet& rules)
    : architecture_(architecture), file_(file), rules_(rules), cfi_(file), functions_(file), stored_(file, rules) {}

std::optional<uint64_t> FileRules::call_before(ElfAddress return_address) const {
  const ElfFile::Segment* segment = file_.segment_at(return_address - 1);
  if (segment == nullptr || !segment->executable) return std::nullopt;
  const uint64_t size = std::min(kLongestCall, return_address - segment->range.start);
  const Bytes before = slice(file_.bytes_at(return_address - size), 0, size);
  return before.size() == size ? architecture_.call_ending(before, return_address.value) : std::nullopt;
}

Site FileRules::recall_or_compile(ElfAddress pc, bool is_return_address) {
  std::optional<Site> site = stored_.site(key(pc, is_return_address));
  if (!site) {
    site = compile(pc, is_return_address);
    // There is no end of addresses at which a thread can be interrupted, and most need no more than their row.
    if (is_return_address || site->rule != known_row_at(pc)) stored_.add_site(key(pc, is_return_address), *site);
  }
  return sites_[key(pc, is_return_address)] = *site;
}

Site FileRules::compile(ElfAddress pc, bool is_return_address) {
  if (is_return_address && is_go() && is_go_placeholder(architecture_, *functions_.go(), pc))
    return {from_go_table(pc, false), Site::Arrival::kPlanted, true};
  const Rule* go = from_go_table(pc, is_return_address);
  Site site{.rule = go != nullptr ? go : from_cfi(pc, is_return_address), .audited = go != nullptr};
  // A goroutine's first frame has a return address that the runtime put there.
  if (go != nullptr && go->kind == Rule::Kind::kOutermost) return site;
  if (go == nullptr && site.rule != nullptr && architecture_.has_link_register())
    site.rule = without_faults(site.rule, pc, is_return_address);
  // Older arm64 kernels describe their trampoline as a frame record, which passes over the interrupted function.
  const bool is_signal_return = site.rule != nullptr && site.rule->interrupts && site.rule->switches_stack &&
                                site.rule->find(architecture_.program_counter) != nullptr;
  const bool is_unexplained = is_return_address && !is_signal_return && !call_before(pc);
  if (site.rule == nullptr || is_unexplained || go != nullptr) {
    const ElfFile::Segment* segment = file_.segment_at(pc);
    const ElfAddress start = segment == nullptr ? pc : segment->range.start;
    if (std::optional<Rule> rule = architecture_.signal_return_rule(file_.bytes_at(start), pc - start)) {
      site.rule = rules_.intern(std::move(*rule));
    } else if (const auto function = is_unexplained ? functions_.find(pc) : std::nullopt;
               (function && function->range.start == pc) || (is_unexplained && ends_fiber(pc))) {
      site = {rules_.outermost(), Site::Arrival::kPlanted};
    } else if (is_unexplained) {
      site.arrival = Site::Arrival::kUnknown;
    }
  }
  if (site.rule == nullptr) site.rule = from_instructions(pc, is_return_address);
  if (is_landing(architecture_, code(), pc.value, *site.rule)) site.is_landing = site.audited = true;
  return site;
}

// Code that sets up a fiber may give it a label of its own to return to, at which it ends the thread.
bool FileRules::ends_fiber(ElfAddress label) const {
  constexpr uint64_t kLongestSetUp = 256;
  const auto takes_label = [&](uint64_t back) {
    const std::optional<Instruction> instruction =
        architecture_.decode(file_.bytes_at(label - back), label.value - back);
    return instruction && instruction->flow == Instruction::Flow::kNext && instruction->reference == label.value;
  };
  return std::ranges::any_of(std::views::iota(uint64_t{1}, kLongestSetUp), takes_label) &&
         !EntryAnalysis(architecture_, code(), {label, label + kLongestSetUp}, false).has_return_or_jump();
}

const Rule* FileRules::from_go_table(ElfAddress pc, bool is_return_address) {
  const std::optional<GoTable>& table = functions_.go();
  const ElfAddress address = within(pc, is_return_address);
  const std::optional<GoTable::Function> function = table ? table->function_at(address) : std::nullopt;
  if (!function) return nullptr;
  const auto analysed = [&] { return analysis_of({function->range}).rule_at(pc, is_return_address); };
  return rules_.intern(go_rule(architecture_, *table, *function, address, analysed));
}

const Rule* FileRules::known_row_at(ElfAddress address) {
  const auto known = rows_.upper_bound(address);
  return known != rows_.end() && known->second.first <= address ? known->second.second : stored_.row_at(address);
}

const Rule* FileRules::from_cfi(ElfAddress pc, bool is_return_address) {
  const ElfAddress address = within(pc, is_return_address);
  if (const Rule* known = known_row_at(address)) return known;
  std::optional<CfiRow> row = cfi_.row_at(architecture_, address);
  if (!row && !is_return_address) {
    // During the sigreturn system call the pc is just past the trampoline's end.
    row = cfi_.row_at(architecture_, pc - 1);
    if (row && !row->rule.interrupts) return nullptr;
  }
  if (!row) return nullptr;
  const bool suspect = is_suspect(*row, pc);
  const Rule* rule = rules_.intern(std::move(row->rule));
  if (suspect) return corrected(rule, pc, is_return_address);
  // A row that was checked against the code has been so only up to this address.
  if (frameless_until_.contains(row->range.start.value)) return rule;
  rows_[row->range.end] = {address, rule};
  stored_.add_row({address, row->range.end}, rule);
  return rule;
}

// Two kinds of wrong CFI can lead to a plausible but false caller, so they are checked before they are ever used.
bool FileRules::is_suspect(const CfiRow& row, ElfAddress pc) {
  if (row.rule.interrupts) return false;
  // In a frame that realigns the stack, GCC keeps "saved at [fp]" after the frame pointer has been restored.
  const RegisterRule* frame_pointer = row.rule.find(architecture_.frame_pointer);
  if (frame_pointer != nullptr && frame_pointer->kind == RegisterRule::Kind::kAtAddress) return true;
  // Assembly with .cfi_startproc and nothing more claims that it never moves the stack pointer.
  return is_entry_rule(architecture_, row.rule) && functions_.fdes().find(row.range.start) == row.range &&
         moves_stack_before(row.range.start, pc);
}

// Most such functions are a compiler's leaves, and honest. A glance down them costs far less than an analysis.
bool FileRules::moves_stack_before(ElfAddress start, ElfAddress pc) {
  uint64_t& next = frameless_until_.try_emplace(start.value, start.value).first->second;
  while (next < pc.value) {
    const std::optional<Instruction> instruction = architecture_.decode(file_.bytes_at({next}), next);
    if (!instruction) return true;
    if (instruction->writes(architecture_.stack_pointer) && instruction->flow != Instruction::Flow::kReturn)
      return true;
    next += instruction->length;
  }
  return false;
}

const Rule* FileRules::without_faults(const Rule* stated, ElfAddress pc, bool is_return_address) {
  if (is_return_address && !saves_outside_frame(architecture_, *stated)) return stated;
  if (!is_return_address) {
    if (std::optional<Rule> rule = rule_at_edge_of_start(architecture_, file_, cfi_, *stated, pc))
      return rules_.intern(std::move(*rule));
  }
  const std::optional<FunctionBounds> function = functions_.find(within(pc, is_return_address));
  if (!function) return corrected(stated, pc, is_return_address);
  const auto [fault, is_new] = faults_.try_emplace(function->range.start.value);
  if (is_new) fault->second = find_cfi_fault(architecture_, file_, cfi_, function->range);
  if (fault->second == CfiFault::kNone) return stated;
  if (fault->second == CfiFault::kRightOnlyAtCalls) return corrected(stated, pc, is_return_address);
  std::optional<Rule> rule = rule_from_exit(architecture_, code(), {pc.value, is_return_address});
  return rule ? rules_.intern(std::move(*rule)) : rules_.frame_pointer();
}

const Rule* FileRules::corrected(const Rule* stated, ElfAddress pc, bool is_return_address) {
  if (stated->origin != Rule::Origin::kTable || stated->interrupts || stated->kind == Rule::Kind::kOutermost ||
      plt_section_at(file_, pc) != nullptr) {
    return stated;
  }
  std::optional<Rule> proven;
  if (const std::optional<FunctionBounds> function = functions_.find(within(pc, is_return_address))) {
    const std::optional<CfiRow> first = cfi_.row_at(architecture_, function->range.start);
    if (first && is_entry_rule(architecture_, first->rule))
      proven = analysis_of(*function).rule_at(pc, is_return_address);
  }
  if (!proven) proven = rule_from_exit(architecture_, code(), {pc.value, is_return_address, false});
  if (!proven) return stated;
  const Rule* rule = rules_.intern(std::move(*proven));
  return same_step(*rule, *stated) ? stated : rule;
}

bool FileRules::audit(ElfAddress pc, bool is_return_address) {
  const Site before = site(pc, is_return_address);
  if (before.audited) return false;
  const Rule* rule = corrected(before.rule, pc, is_return_address);
  sites_[key(pc, is_return_address)] = {rule, before.arrival, true};
  return rule != before.rule;
}

std::optional<int32_t> FileRules::frame_pointer_height(ElfAddress pc, bool is_return_address) {
  const auto [known, is_new] = heights_.try_emplace(key(pc, is_return_address));
  const std::optional<FunctionBounds> function = is_new ? functions_.find(within(pc, is_return_address)) : std::nullopt;
  if (!function) return known->second;
  // A cold piece starts with its function's frame already built.
  const std::optional<CfiRow> first = cfi_.row_at(architecture_, function->range.start);
  if (first ? is_entry_rule(architecture_, first->rule) : !function->is_fragment)
    known->second = analysis_of(*function).frame_pointer_height(pc, is_return_address);
  return known->second;
}

const EntryAnalysis& FileRules::analysis_of(const FunctionBounds& function) {
  const auto analyse = [&] { return EntryAnalysis(architecture_, code(), function.range, function.is_stated); };
  return analyses_.get(function.range.start.value, analyse, std::min(function.range.size(), kMostAnalysedBytes / 2));
}

// The dynamic loader's entry code has no CFI, no size and no cleared frame pointer.
bool FileRules::is_process_entry(ElfAddress address) {
  constexpr uint64_t kLongestEntry = 96;
  const ElfRange range{file_.entry(), file_.entry() + kLongestEntry};
  if (!range.contains(address)) return false;
  const EntryAnalysis entry(architecture_, code(), range, false);
  return entry.reaches(address) && !entry.has_return();
}

const Rule* FileRules::from_instructions(ElfAddress pc, bool is_return_address) {
  const ElfAddress address = within(pc, is_return_address);
  std::optional<Rule> rule;
  if (const ElfFile::Section* plt = plt_section_at(file_, address)) {
    if (!is_return_address) rule = architecture_.plt_rule(plt->bytes, address - plt->range.start);
    return rule ? rules_.intern(std::move(*rule)) : rules_.none();
  }
  const std::optional<FunctionBounds> function = functions_.find(address);
  if ((!function || !function->is_stated || function->range.start == file_.entry()) && is_process_entry(address)) {
    if (!is_return_address) rule = rule_of_stub_after_start(architecture_, file_, pc);
    return rule ? rules_.intern(std::move(*rule)) : rules_.outermost();
  }
  if (function && !function->is_fragment) rule = analysis_of(*function).rule_at(pc, is_return_address);
  if (!rule) rule = rule_from_exit(architecture_, code(), {pc.value, is_return_address});
  if (const auto guessed = !rule && !function ? functions_.guess(address) : std::nullopt) {
    rule = analysis_of(*guessed).rule_at(pc, is_return_address);
  }
  if (!rule && is_return_address) rule = rule_from_prologue(architecture_, code(), pc.value);
  return rule ? rules_.intern(std::move(*rule)) : rules_.frame_pointer();
}

std::optional<ElfRange> FileRules::function_at(ElfAddress address) {
  const std::optional<FunctionBounds> function = functions_.find(address);
  return function ? std::optional(function->range) : std::nullopt;
}

std::optional<ElfAddress> FileRules::stub_slot(ElfAddress address) const { return plt_slot_at(file_, address); }

bool FileRules::may_lead_to(ElfAddress return_address, std::optional<ElfAddress> callee) {
  const auto [link, is_new] = links_.try_emplace({return_address.value, callee.value_or(ElfAddress{}).value});
  if (is_new) {
    const std::optional<uint64_t> target = call_before(return_address);
    link->second = target && (*target == 0 || may_jump_to({*target}, callee));
  }
  return link->second;
}

const FileRules::Exits& FileRules::exits_of(ElfRange function) {
  using Flow = Instruction::Flow;
  const auto [known, is_new] = exits_.try_emplace(function.start);
  Exits& exits = known->second;
  const Bytes body = slice(file_.bytes_at(function.start), 0, is_new ? function.size() : 0);
  for (uint64_t offset = 0; offset < body.size();) {
    const auto instruction = architecture_.decode(body.subspan(offset), function.start.value + offset);
    exits.goes_anywhere |=
        !instruction || instruction->flow == Flow::kStubJump || instruction->flow == Flow::kComputedJump;
    if (!instruction) break;
    const ElfAddress target{instruction->target};
    if (instruction->flow != Flow::kCall && target.value != 0 && !function.contains(target))
      exits.targets.push_back(target);
    offset += instruction->length;
    if (instruction->flow == Flow::kCall && target.value != 0)
      exits.calls.emplace_back(function.start + offset, target);
  }
  return exits;
}

bool FileRules::may_jump_to(ElfAddress start, std::optional<ElfAddress> callee) {
  constexpr size_t kMostFunctions = 16;
  std::set<ElfAddress> seen;
  for (std::deque<ElfAddress> pending{start}; !pending.empty() && seen.size() < kMostFunctions; pending.pop_front()) {
    if (plt_section_at(file_, pending.front()) != nullptr) {
      // A library calls its own functions through its PLT too; a program does not.
      if (!callee || file_.section(".interp") == nullptr || file_.section(".gnu.version_d") != nullptr) return true;
      continue;
    }
    const std::optional<FunctionBounds> function = functions_.find(pending.front());
    if (!function || (callee && function->range.contains(*callee))) return true;
    if (!seen.insert(function->range.start).second) continue;
    const Exits& exits = exits_of(function->range);
    if (exits.goes_anywhere) return true;
    pending.insert(pending.end(), exits.targets.begin(), exits.targets.end());
  }
  return false;
}

}  // namespace prof
