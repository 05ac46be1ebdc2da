#include "symbolize/dwarf/dwarf_unit.h"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>

namespace prof {

void DwarfUnit::index_functions(Dwarf_Die parent, bool everywhere, int depth) {
  for_each_child(parent, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) functions_.add(child, child);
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

RangeIndex<Dwarf_Die>& DwarfUnit::calls_in(Dwarf_Die scope) {
  const auto [known, is_new] = calls_.try_emplace(scope.addr);
  RangeIndex<Dwarf_Die>& calls = known->second;
  if (!is_new) return calls;
  for (std::vector<Dwarf_Die> blocks{scope}; !blocks.empty();) {
    const Dwarf_Die block = blocks.back();
    blocks.pop_back();
    for_each_child(block, [&](Dwarf_Die child) {
      const int tag = dwarf_tag(&child);
      if (tag == DW_TAG_inlined_subroutine) calls.add(child, child);
      if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) blocks.push_back(child);
    });
  }
  return calls;
}

const LineTable& DwarfUnit::line_table() {
  if (!line_table_) line_table_.emplace(sections_, units_.number_of(root_, DW_AT_stmt_list).value_or(UINT64_MAX));
  return *line_table_;
}

const std::string& DwarfUnit::file_name(uint64_t number) {
  const auto [known, is_new] = file_names_.try_emplace(number);
  std::string& path = known->second;
  if (!is_new) return path;
  path = line_table().file_name(number);
  const char* folder = path.empty() || path[0] == '/' ? nullptr : units_.text_of(root_, DW_AT_comp_dir);
  if (folder != nullptr && !path.starts_with(folder)) path = std::string(folder) + "/" + path;
  if (path.find("./") != std::string::npos) path = std::filesystem::path(path).lexically_normal();
  return path;
}

void DwarfUnit::set_call_site(Dwarf_Die call, SourceFrame& caller) {
  const std::optional<Dwarf_Word> file = units_.number_of(call, DW_AT_call_file);
  if (!file) return;
  caller.file = file_name(*file);
  caller.line = static_cast<uint32_t>(units_.number_of(call, DW_AT_call_line).value_or(0));
}

SourceFrames DwarfUnit::frames_at(ElfAddress address, Wanted wanted, DwarfNames& names) {
  bool lines = wanted.lines;
  std::optional<Dwarf_Die> scope = function_at(address);
  SourceFrames frames{scope ? names.of(*scope) : SourceFrame{}};
  for (int depth = 0; scope && depth < kDeepestNesting; ++depth) {
    scope = calls_in(*scope).find(address);
    if (!scope) break;
    if (lines) set_call_site(*scope, frames.back());
    // A call that cannot be named, as when dwz's shared file is missing, counts for the line that makes it.
    if (!wanted.inlines || names.of(*scope).name.empty()) {
      lines = false;
      break;
    }
    frames.push_back(names.of(*scope));
  }
  std::vector<LineTable::Row> rows = lines ? line_table().rows_at(address) : std::vector<LineTable::Row>{};
  std::ranges::reverse(rows);
  if (!rows.empty()) {
    // Each of the functions that were folded has rows for the address. A function's own are the nearest below its
    // heading.
    const uint32_t heading = frames.back().start_line;
    const LineTable::Row row = std::ranges::min(rows, {}, [&](const LineTable::Row& each) {
      return wanted.is_folded ? each.line - heading : address - each.address;
    });
    frames.back().file = file_name(row.file);
    frames.back().line = row.line;
  }
  std::ranges::reverse(frames);
  return frames;
}

}  // namespace prof
