#include "core/unwind/analysis/lost_link.h"

#include "core/unwind/rules/file_rules.h"

namespace prof {
namespace {

/// The rule at a return address, as an offset from the stack pointer.
std::optional<Rule> plain_rule(FileRules& file, ElfAddress return_address) {
  Rule rule = *file.site(return_address, true).rule;
  if (rule.kind == Rule::Kind::kFromStackPointer) return rule;
  const bool is_stated = rule.kind == Rule::Kind::kFromFramePointer && !rule.is_cfa_a_bound;
  const std::optional<int32_t> height = is_stated ? file.frame_pointer_height(return_address, true) : std::nullopt;
  if (!height) return std::nullopt;
  rule.kind = Rule::Kind::kFromStackPointer;
  rule.cfa_offset += *height;
  return rule;
}

}  // namespace

ProcessAddress LostLink::past_stub(const WalkTarget& target, ProcessAddress address) {
  const Mapping* mapping = target.space.find(address);
  const FileRules* file = code_.file_rules(mapping);
  const std::optional<ElfAddress> slot = file == nullptr ? std::nullopt : file->stub_slot(mapping->to_elf(address));
  if (slot && target.memory)
    target.memory(mapping->to_process(*slot), {reinterpret_cast<uint8_t*>(&address.value), sizeof address.value});
  return address;
}

std::optional<LostLink::Caller> LostLink::function_returning_to(const WalkTarget& target, ProcessAddress return_address,
                                                                int32_t height, const Frame& leaf) {
  const Mapping* mapping = target.space.find(return_address - 1);
  const uint64_t called = code_.file_rules(mapping)->call_before(mapping->to_elf(return_address)).value_or(0);
  const ProcessAddress start = called == 0 ? ProcessAddress{} : past_stub(target, mapping->to_process({called}));
  mapping = target.space.find(start);
  FileRules* file = code_.file_rules(mapping);
  const std::optional<ElfRange> function = file == nullptr ? std::nullopt : file->function_at(mapping->to_elf(start));
  const std::optional<ElfRange> sleeper = code_.file_rules(leaf.mapping)->function_at(leaf.elf_pc());
  if (!function || !sleeper) return std::nullopt;

  std::optional<Caller> caller;
  const FileRules::Exits& exits = file->exits_of(*function);
  for (const auto& [after, callee] : exits.calls) {
    if (past_stub(target, mapping->to_process(callee)) != leaf.mapping->to_process(sleeper->start)) continue;
    std::optional<Rule> rule = plain_rule(*file, after);
    if (!rule || rule->cfa_offset + rule->return_offset != height) continue;
    if (caller && caller->rule->cfa_offset != rule->cfa_offset) return std::nullopt;
    rule->cfa_register = code_.architecture().stack_pointer;
    caller = {caller ? start : mapping->to_process(after), !caller, code_.rule_set().intern(std::move(*rule)),
              exits.goes_anywhere || !exits.targets.empty()};
  }
  return caller;
}

// After a tail call the frame is another function's, and may have another size. The size is right if the saved frame
// pointer is where the next frame has its record.
bool LostLink::fits_under(const WalkTarget& target, const Cursor& cursor, const Rule& rule, uint64_t sp) {
  const uint64_t cfa = plus(sp, rule.cfa_offset);
  const ProcessAddress return_address = cursor.code_address_at(plus(cfa, rule.return_offset));
  const Mapping* mapping = target.space.find(return_address - 1);
  const std::optional<Rule> next = plain_rule(*code_.file_rules(mapping), mapping->to_elf(return_address));
  return next && rule.fp_offset != 0 &&
         cursor.code_address_at(plus(cfa, rule.fp_offset)).value == plus(cfa, next->cfa_offset + next->fp_offset);
}

std::optional<LostLink::Caller> LostLink::caller_of(const WalkTarget& target, const Cursor& cursor, const Frame& leaf,
                                                    uint64_t cfa) {
  constexpr int32_t kReach = 1024;
  for (int32_t height = 0; height < kReach; height += 8) {
    const ProcessAddress word = cursor.code_address_at(plus(cfa, height));
    if (code_.file_rules(target.space.find(word - 1)) == nullptr) continue;
    const std::optional<Caller>& caller =
        known_.get({target.image, leaf.pc.value, word.value, static_cast<uint64_t>(height)},
                   [&] { return function_returning_to(target, word, height, leaf); });
    if (caller && (!caller->makes_tail_calls || fits_under(target, cursor, *caller->rule, cfa))) return caller;
  }
  return std::nullopt;
}

}  // namespace prof
