#include "symbolize/dwarf_unit.h"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>

#include "symbolize/demangle.h"

namespace prof {
namespace {

/// Corrupt entries can nest without end, or refer to each other in a circle.
constexpr int kDeepestNesting = 256;
constexpr int kMostReferences = 16;

template <class Visit>
void for_each_child(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  for (int status = dwarf_child(&parent, &child); status == 0; status = dwarf_siblingof(&child, &child)) visit(child);
}

template <class Visit>
void for_each_range(Dwarf_Die die, Visit visit) {
  Dwarf_Addr base = 0;
  ElfRange range;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &range.start.value, &range.end.value)) > 0;) {
    if (range.start.value > 1 && range.start < range.end) visit(range);  // Linkers put discarded code at 0 or 1.
  }
}

const char* text_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

std::optional<Dwarf_Word> number_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0 ? std::optional(value) : std::nullopt;
}

std::optional<Dwarf_Die> referent_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formref_die(dwarf_attr(&die, name, &attribute), &die) != nullptr ? std::optional(die) : std::nullopt;
}

/// The entry that stands in the function's own namespace or class.
Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int step = 0; step < kMostReferences; ++step) {
    std::optional<Dwarf_Die> next = referent_of(die, DW_AT_abstract_origin);
    if (!next) next = referent_of(die, DW_AT_specification);
    if (!next) break;
    die = *next;
  }
  return die;
}

bool is_type_scope(int tag) {
  return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

}  // namespace

bool covers(Dwarf_Die die, ElfAddress address) {
  bool found = false;
  for_each_range(die, [&](ElfRange range) { found |= range.contains(address); });
  return found;
}

void DieRanges::add(Dwarf_Die die) {
  for_each_range(die, [&](ElfRange range) { ranges_.emplace_back(range, die); });
  is_sorted_ = false;
}

std::optional<Dwarf_Die> DieRanges::find(ElfAddress address) {
  const auto start_of = [](const auto& entry) { return entry.first.start; };
  if (!std::exchange(is_sorted_, true)) std::ranges::stable_sort(ranges_, {}, start_of);
  const auto after = std::ranges::upper_bound(ranges_, address, {}, start_of);
  if (after == ranges_.begin() || !std::prev(after)->first.contains(address)) return std::nullopt;
  return std::prev(after)->second;
}

const std::vector<Dwarf_Die>& DwarfNames::children_of(Dwarf_Die parent) {
  const auto [known, is_new] = children_.try_emplace(parent.addr);
  std::vector<Dwarf_Die>& children = known->second;
  if (is_new) for_each_child(parent, [&](Dwarf_Die child) { children.push_back(child); });
  return children;
}

// Entries do not know their parents. But they are stored in order, so each level has one child that can hold the entry.
std::string DwarfNames::scope_of(Dwarf_Die die) {
  std::string scope;
  Dwarf_Die parent;
  if (dwarf_diecu(&die, &parent, nullptr, nullptr) == nullptr) return scope;
  const int language = dwarf_srclang(&parent);
  if (language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11)
    return scope;
  for (int depth = 0; depth < kDeepestNesting; ++depth) {
    const std::vector<Dwarf_Die>& children = children_of(parent);
    const auto after = std::ranges::upper_bound(children, die.addr, std::less{}, &Dwarf_Die::addr);
    if (after == children.begin() || std::prev(after)->addr == die.addr) break;
    parent = *std::prev(after);
    const int tag = dwarf_tag(&parent);
    const char* name = text_of(parent, DW_AT_name);
    if (tag == DW_TAG_namespace) scope += std::string(name != nullptr ? name : "(anonymous namespace)") + "::";
    if (is_type_scope(tag)) scope += std::string(name != nullptr ? name : "{lambda}") + "::";
    if (tag == DW_TAG_subprogram && name != nullptr) {
      const char* linkage = text_of(parent, DW_AT_linkage_name);
      scope = (linkage != nullptr ? short_name(linkage) : scope + name) + "::";
    }
  }
  return scope;
}

const SourceFrame& DwarfNames::of(Dwarf_Die instance) {
  const Dwarf_Die function = referent_of(instance, DW_AT_abstract_origin).value_or(instance);
  const auto [known, is_new] = names_.try_emplace(function.addr);
  SourceFrame& frame = known->second;
  if (!is_new) return frame;
  const char* linkage = text_of(function, DW_AT_linkage_name);
  if (linkage == nullptr) linkage = text_of(function, DW_AT_MIPS_linkage_name);
  const char* name = text_of(function, DW_AT_name);
  if (linkage != nullptr &&
      (name == nullptr || is_mangled(linkage) || std::string_view(name).ends_with(';'))) {  // Julia adds one.
    frame = {short_name(linkage), linkage};
  } else if (name != nullptr) {
    frame.name = frame.system_name = scope_of(declaration_of(function)) + name;
  }
  return frame;
}

DwarfUnit::DwarfUnit(Dwarf_Die root) : root_(root), content_(root) {
  uint8_t type = 0;
  Dwarf_Die split{};
  if (dwarf_cu_info(root.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr) != 0 || type != DW_UT_skeleton)
    return;
  if (split.addr != nullptr) {
    content_ = split;
    return;
  }
  const char* name = text_of(root, DW_AT_dwo_name);
  if (name == nullptr) name = text_of(root, DW_AT_GNU_dwo_name);
  missing_part_ = name != nullptr ? name : "a .dwo file";
}

void DwarfUnit::index_functions(Dwarf_Die parent, bool everywhere, int depth) {
  for_each_child(parent, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) functions_.add(child);
    const bool may_hold = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || is_type_scope(tag);
    if (depth < kDeepestNesting && (tag == DW_TAG_namespace || tag == DW_TAG_module || (everywhere && may_hold))) {
      index_functions(child, everywhere, depth + 1);
    }
  });
}

// Nearly all functions are found in namespaces. Types and other functions, which make up most of a unit, are entered
// only if that fails.
std::optional<Dwarf_Die> DwarfUnit::function_at(ElfAddress address) {
  std::optional<Dwarf_Die> function = functions_.find(address);
  for (; !function && searches_ < 2; ++searches_) {
    functions_ = {};
    index_functions(content_, searches_ == 1, 0);
    function = functions_.find(address);
  }
  return function;
}

DieRanges& DwarfUnit::calls_in(Dwarf_Die scope) {
  const auto [known, is_new] = calls_.try_emplace(scope.addr);
  DieRanges& calls = known->second;
  if (!is_new) return calls;
  for (std::vector<Dwarf_Die> blocks{scope}; !blocks.empty();) {
    const Dwarf_Die block = blocks.back();
    blocks.pop_back();
    for_each_child(block, [&](Dwarf_Die child) {
      const int tag = dwarf_tag(&child);
      if (tag == DW_TAG_inlined_subroutine) calls.add(child);
      if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) blocks.push_back(child);
    });
  }
  return calls;
}

std::string DwarfUnit::file_name(const char* name) {
  if (name == nullptr) return {};
  const char* folder = name[0] == '/' ? nullptr : text_of(root_, DW_AT_comp_dir);
  const bool is_relative_to_folder = folder != nullptr && !std::string_view(name).starts_with(folder);
  std::string path = is_relative_to_folder ? std::string(folder) + "/" + name : name;
  return path.find("./") == std::string::npos ? path : std::filesystem::path(path).lexically_normal().string();
}

void DwarfUnit::set_call_site(Dwarf_Die call, SourceFrame& caller) {
  Dwarf_Files* files = nullptr;
  const std::optional<Dwarf_Word> file = number_of(call, DW_AT_call_file);
  if (!file || dwarf_getsrcfiles(&root_, &files, nullptr) != 0) return;
  caller.file = file_name(dwarf_filesrc(files, *file, nullptr, nullptr));
  caller.line = static_cast<uint32_t>(number_of(call, DW_AT_call_line).value_or(0));
}

SourceFrames DwarfUnit::frames_at(ElfAddress address, bool inlines, bool lines, DwarfNames& names) {
  std::optional<Dwarf_Die> scope = function_at(address);
  SourceFrames frames{scope ? names.of(*scope) : SourceFrame{}};
  for (int depth = 0; scope && depth < kDeepestNesting; ++depth) {
    scope = calls_in(*scope).find(address);
    if (!scope) break;
    if (lines) set_call_site(*scope, frames.back());
    // A call that cannot be named, as when dwz's shared file is missing, counts for the line that makes it.
    if (!inlines || names.of(*scope).name.empty()) {
      lines = false;
      break;
    }
    frames.push_back(names.of(*scope));
  }
  if (Dwarf_Line* line = lines ? dwarf_getsrc_die(&root_, address.value) : nullptr) {
    int number = 0;
    dwarf_lineno(line, &number);
    frames.back().file = file_name(dwarf_linesrc(line, nullptr, nullptr));
    frames.back().line = static_cast<uint32_t>(number);
  }
  std::ranges::reverse(frames);
  return frames;
}

}  // namespace prof
