#include "core/unwind/rules/rule_set.h"

namespace prof {
namespace {

void classify(Rule& rule, const Architecture& architecture) {
  using Kind = RegisterRule::Kind;
  const RegisterRule* return_address = rule.find(architecture.return_address);
  const RegisterRule* frame_pointer = rule.find(architecture.frame_pointer);
  const bool from_sp = rule.cfa_register == architecture.stack_pointer;
  const bool is_plain = std::ranges::all_of(rule.registers, [&](const RegisterRule& saved) {
    const bool is_tracked = &saved == return_address || &saved == frame_pointer;
    return saved.reg != architecture.stack_pointer &&
           ((saved.kind == Kind::kAtCfa && saved.offset != 0) || (saved.kind == Kind::kUndefined && !is_tracked));
  });
  if (!is_plain || return_address == nullptr || rule.interrupts || !rule.cfa_expression.empty() ||
      (rule.is_cfa_a_bound && from_sp) || (!from_sp && rule.cfa_register != architecture.frame_pointer)) {
    return;
  }
  rule.kind = from_sp ? Rule::Kind::kFromStackPointer : Rule::Kind::kFromFramePointer;
  rule.return_offset = return_address->offset;
  rule.fp_offset = frame_pointer == nullptr ? 0 : frame_pointer->offset;
}

}  // namespace

size_t RuleSet::Hash::operator()(const Rule& rule) const {
  size_t hash = static_cast<size_t>(rule.kind);
  const auto mix = [&](uint64_t value) { hash = (hash ^ value) * 0x9e3779b97f4a7c15; };
  mix(static_cast<uint32_t>(rule.cfa_offset));
  for (const Operation& operation : rule.cfa_expression) mix(operation.first ^ operation.second);
  for (const RegisterRule& saved : rule.registers) {
    mix(uint64_t{saved.reg} << 32 | static_cast<uint32_t>(saved.offset));
    for (const Operation& operation : saved.expression) mix(operation.first ^ operation.second);
  }
  return hash;
}

const Rule* RuleSet::intern(Rule rule) {
  if (rule.kind == Rule::Kind::kGeneral) classify(rule, architecture_);
  return &*rules_.insert(std::move(rule)).first;
}

}  // namespace prof
