#include "symbolize/dwarf/dwarf_unit.h"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>

#include "core/base/byte_reader.h"
#include "symbolize/demangle/demangle.h"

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

std::optional<Dwarf_Die> referent_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  if (dwarf_attr(&die, name, &attribute) == nullptr) return std::nullopt;
  const unsigned form = dwarf_whatform(&attribute);
  if (form != DW_FORM_ref_sup4 && form != DW_FORM_ref_sup8)
    return dwarf_formref_die(&attribute, &die) != nullptr ? std::optional(die) : std::nullopt;
  // libdw 0.188 looks these up in the file that refers, and not in the supplementary one.
  ByteReader value({attribute.valp, form == DW_FORM_ref_sup4 ? 4U : 8U});
  const Dwarf_Off offset = form == DW_FORM_ref_sup4 ? value.u32() : value.u64();
  return dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(die.cu)), offset, &die) != nullptr ? std::optional(die)
                                                                                        : std::nullopt;
}

/// The entry from which `die` has the attributes that it lacks.
std::optional<Dwarf_Die> model_of(Dwarf_Die die) {
  const std::optional<Dwarf_Die> origin = referent_of(die, DW_AT_abstract_origin);
  return origin ? origin : referent_of(die, DW_AT_specification);
}

/// Null if neither the entry nor its models have the attribute.
Dwarf_Attribute* inherited(Dwarf_Die die, unsigned name, Dwarf_Attribute& attribute) {
  std::optional<Dwarf_Die> holder = die;
  for (int step = 0; holder && step < kMostReferences; ++step, holder = model_of(*holder)) {
    if (dwarf_attr(&*holder, name, &attribute) != nullptr) return &attribute;
  }
  return nullptr;
}

const char* text_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(inherited(die, name, attribute));
}

std::optional<Dwarf_Word> number_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(inherited(die, name, attribute), &value) == 0 ? std::optional(value) : std::nullopt;
}

/// The entry that stands in the function's own namespace or class.
Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int step = 0; step < kMostReferences; ++step) {
    const std::optional<Dwarf_Die> next = model_of(die);
    if (!next) break;
    die = *next;
  }
  return die;
}

bool is_type_scope(int tag) {
  return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

bool is_ada(Dwarf_Die die) {
  Dwarf_Die unit;
  const int language = dwarf_diecu(&die, &unit, nullptr, nullptr) == nullptr ? 0 : dwarf_srclang(&unit);
  return language == DW_LANG_Ada83 || language == DW_LANG_Ada95;
}

bool is_closure(Dwarf_Die die) {
  if (!is_type_scope(dwarf_tag(&die)) || dwarf_hasattr(&die, DW_AT_name) != 0) return false;
  bool is_callable = false;
  for_each_child(die, [&](Dwarf_Die member) {
    const char* name = text_of(member, DW_AT_name);
    is_callable = is_callable || (name != nullptr && std::string_view(name).starts_with("operator()"));
  });
  return is_callable;
}

}  // namespace

std::string split_name_of(Dwarf_Die root) {
  const char* name = text_of(root, DW_AT_dwo_name);
  if (name == nullptr) name = text_of(root, DW_AT_GNU_dwo_name);
  return name != nullptr ? name : "a .dwo file";
}

std::vector<std::string_view> functions_defined_in(Dwarf_Die root) {
  std::vector<std::string_view> names;
  for_each_child(root, [&](Dwarf_Die child) {
    if (dwarf_tag(&child) != DW_TAG_subprogram || dwarf_hasattr(&child, DW_AT_declaration) != 0) return;
    if (const char* name = text_of(child, DW_AT_name)) names.emplace_back(name);
  });
  return names;
}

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
    std::ranges::stable_sort(closures, {}, [](Dwarf_Die die) {
      return std::pair(number_of(die, DW_AT_decl_line), number_of(die, DW_AT_decl_column));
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
    const char* name = text_of(parent, DW_AT_name);
    if (tag == DW_TAG_namespace) scope += std::string(name != nullptr ? name : "(anonymous namespace)") + "::";
    if (is_type_scope(tag)) scope += (name != nullptr ? name : closure_name(parent, owner)) + "::";
    if (tag != DW_TAG_lexical_block) owner = parent;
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
  } else if (name != nullptr && is_ada(instance)) {
    frame = {ada_name(name), name};
  } else if (name != nullptr) {
    frame.name = frame.system_name = scope_of(declaration_of(function)) + name;
  }
  frame.start_line = static_cast<uint32_t>(number_of(function, DW_AT_decl_line).value_or(0));
  return frame;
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

// Each of the functions that were folded has rows for the address. A function's own are the nearest below its heading.
Dwarf_Line* DwarfUnit::own_line_at(ElfAddress address, Dwarf_Die function) {
  Dwarf_Lines* rows = nullptr;
  size_t count = 0;
  if (dwarf_getsrclines(&root_, &rows, &count) != 0) return nullptr;
  const auto address_of = [&](size_t row) {
    Dwarf_Addr start = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows, row), &start);
    return start;
  };
  size_t after = 0;
  for (size_t end = count; after < end;) {
    const size_t middle = after + (end - after) / 2;
    if (address_of(middle) <= address.value) {
      after = middle + 1;
    } else {
      end = middle;
    }
  }
  const Dwarf_Word heading = number_of(function, DW_AT_decl_line).value_or(0);
  Dwarf_Line* nearest = nullptr;
  Dwarf_Word least = UINT64_MAX;
  for (size_t row = after; row > 0 && address_of(row - 1) == address_of(after - 1); --row) {
    int number = 0;
    dwarf_lineno(dwarf_onesrcline(rows, row - 1), &number);
    const Dwarf_Word distance = static_cast<Dwarf_Word>(number) - heading;
    if (distance < std::exchange(least, std::min(least, distance))) nearest = dwarf_onesrcline(rows, row - 1);
  }
  return nearest;
}

SourceFrames DwarfUnit::frames_at(ElfAddress address, Wanted wanted, DwarfNames& names) {
  auto [inlines, lines, is_folded] = wanted;
  std::optional<Dwarf_Die> scope = function_at(address);
  std::optional<Dwarf_Die> innermost = scope;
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
    innermost = scope;
  }
  Dwarf_Line* line = lines && is_folded && innermost ? own_line_at(address, *innermost) : nullptr;
  if (lines && line == nullptr) line = dwarf_getsrc_die(&root_, address.value);
  if (line != nullptr) {
    int number = 0;
    dwarf_lineno(line, &number);
    frames.back().file = file_name(dwarf_linesrc(line, nullptr, nullptr));
    frames.back().line = static_cast<uint32_t>(number);
  }
  std::ranges::reverse(frames);
  return frames;
}

}  // namespace prof
