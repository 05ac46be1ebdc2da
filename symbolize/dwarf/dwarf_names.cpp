#include "symbolize/dwarf/dwarf_names.h"

#include <dwarf.h>

#include "symbolize/demangle/demangle.h"

namespace prof {
namespace {

bool is_ada(Dwarf_Die die) {
  Dwarf_Die unit;
  const int language = dwarf_diecu(&die, &unit, nullptr, nullptr) == nullptr ? 0 : dwarf_srclang(&unit);
  return language == DW_LANG_Ada83 || language == DW_LANG_Ada95;
}

}  // namespace

bool is_type_scope(int tag) {
  return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

bool DwarfNames::is_closure(Dwarf_Die die) {
  if (!is_type_scope(dwarf_tag(&die)) || dwarf_hasattr(&die, DW_AT_name) != 0) return false;
  bool is_callable = false;
  for_each_child(die, [&](Dwarf_Die member) {
    const char* name = units_.text_of(member, DW_AT_name);
    is_callable = is_callable || (name != nullptr && std::string_view(name).starts_with("operator()"));
  });
  return is_callable;
}

const std::vector<Dwarf_Die>& DwarfNames::children_of(Dwarf_Die parent) {
  const auto [known, is_new] = children_.try_emplace(parent.addr);
  std::vector<Dwarf_Die>& children = known->second;
  if (is_new) for_each_child(parent, [&](Dwarf_Die child) { children.push_back(child); });
  return children;
}

// GCC gives no linkage name to a lambda that is local to its unit, so those of one function are numbered here.
std::string DwarfNames::closure_name(Dwarf_Die closure, Dwarf_Die owner) {
  const auto [known, is_new] = closures_.try_emplace(owner.addr);
  std::vector<Dwarf_Die>& closures = known->second;
  for (std::vector<Dwarf_Die> blocks(is_new ? 1 : 0, owner); !blocks.empty();) {
    const Dwarf_Die block = blocks.back();
    blocks.pop_back();
    for_each_child(block, [&](Dwarf_Die child) {
      if (dwarf_tag(&child) == DW_TAG_lexical_block) blocks.push_back(child);
      if (is_closure(child)) closures.push_back(child);
    });
  }
  if (is_new) {
    std::ranges::stable_sort(closures, {}, [&](Dwarf_Die die) {
      return std::pair(units_.number_of(die, DW_AT_decl_line), units_.number_of(die, DW_AT_decl_column));
    });
  }
  const auto own = std::ranges::find(closures, closure.addr, &Dwarf_Die::addr);
  if (closures.size() < 2 || own == closures.end()) return "{lambda}";
  return "{lambda#" + std::to_string(own - closures.begin() + 1) + "}";
}

// Entries do not know their parents. But they are stored in order, so each level has one child that can hold the entry.
std::string DwarfNames::scope_of(Dwarf_Die die) {
  std::string scope;
  Dwarf_Die parent;
  if (dwarf_diecu(&die, &parent, nullptr, nullptr) == nullptr) return scope;
  const int language = dwarf_srclang(&parent);
  if (language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11)
    return scope;
  Dwarf_Die owner = parent;
  for (int depth = 0; depth < kDeepestNesting; ++depth) {
    const std::vector<Dwarf_Die>& children = children_of(parent);
    const auto after = std::ranges::upper_bound(children, die.addr, std::less{}, &Dwarf_Die::addr);
    if (after == children.begin() || std::prev(after)->addr == die.addr) break;
    parent = *std::prev(after);
    const int tag = dwarf_tag(&parent);
    const char* name = units_.text_of(parent, DW_AT_name);
    if (tag == DW_TAG_namespace) scope += std::string(name != nullptr ? name : "(anonymous namespace)") + "::";
    if (is_type_scope(tag)) scope += (name != nullptr ? name : closure_name(parent, owner)) + "::";
    if (tag != DW_TAG_lexical_block) owner = parent;
    if (tag == DW_TAG_subprogram && name != nullptr) {
      const char* linkage = units_.text_of(parent, DW_AT_linkage_name);
      scope = (linkage != nullptr ? short_name(linkage) : scope + name) + "::";
    }
  }
  return scope;
}

const SourceFrame& DwarfNames::of(Dwarf_Die instance) {
  const Dwarf_Die function = units_.referent_of(instance, DW_AT_abstract_origin).value_or(instance);
  const auto [known, is_new] = names_.try_emplace(function.addr);
  SourceFrame& frame = known->second;
  if (!is_new) return frame;
  const char* linkage = units_.text_of(function, DW_AT_linkage_name);
  if (linkage == nullptr) linkage = units_.text_of(function, DW_AT_MIPS_linkage_name);
  const char* name = units_.text_of(function, DW_AT_name);
  if (linkage != nullptr &&
      (name == nullptr || is_mangled(linkage) || std::string_view(name).ends_with(';'))) {  // Julia adds one.
    frame = {short_name(linkage), linkage};
  } else if (name != nullptr && is_ada(instance)) {
    frame = {ada_name(name), name};
  } else if (name != nullptr) {
    frame.name = frame.system_name = scope_of(units_.declaration_of(function)) + name;
  }
  frame.start_line = static_cast<uint32_t>(units_.number_of(function, DW_AT_decl_line).value_or(0));
  return frame;
}

}  // namespace prof
