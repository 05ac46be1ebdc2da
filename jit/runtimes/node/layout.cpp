#include "jit/runtimes/node/layout.h"

#include <fmt/format.h>

#include <array>
#include <map>

#include "core/base/text.h"
#include "core/binary/symbol_table.h"

namespace prof::node {
namespace {

constexpr std::string_view kLibraryStem = "libnode.so.";

// clang-format off
constexpr std::array<VersionFacts, 6> kVersions{{
  //            Code: data, positions, start, size, flags, regexp   bytecode, flag bits, literals
  {10, 2, 108,        16,   24,        0,     40,   48,    3,       32,       1,         2},  // Node 18
  {11, 3, 115,        16,   24,        40,    56,   48,    3,       32,       1,         2},  // Node 20
  {12, 4, 127,        8,    16,        40,    52,   48,    3,       24,       1,         2},  // Node 22
  {13, 6, 137,        8,    16,        40,    56,   52,    3,       24,       1,         3, true},  // Node 24
  {14, 1, 141,        8,    16,        40,    56,   52,    3,       24,       2,         3},  // Node 25
  {14, 6, 147,        8,    16,        40,    56,   52,    4,       24,       2,         3},  // Node 26
}};
// clang-format on

/// The values of the `v8dbg_` symbols.
class StatedConstants {
 public:
  /// A field's name ends in its C++ type, and a class's in its enumerator. Both change, and are left out.
  void add(std::string_view name, uint32_t value) { values_.emplace(name.substr(0, name.rfind("__")), value); }

  uint32_t find(std::string_view name, uint32_t otherwise) const {
    const auto found = values_.find(name);
    return found == values_.end() ? otherwise : found->second;
  }
  uint32_t need(std::string_view name) {
    if (!values_.contains(name) && missing_.empty()) missing_ = name;
    return find(name, 0);
  }
  /// The first that was needed and is not there.
  std::string_view missing() const { return missing_; }

 private:
  std::map<std::string_view, uint32_t> values_;
  std::string_view missing_;
};

Layout layout_from(const VersionFacts& facts, StatedConstants& stated) {
  constexpr uint32_t kNoType = UINT32_MAX;
  const bool is_code_apart = facts.code_start != 0;
  Layout layout{facts};
  layout.types = {.bytecode = stated.need("type_BytecodeArray"),
                  .code = stated.need("type_Code"),
                  .debug_info = stated.need("type_DebugInfo"),
                  .descriptors = stated.need("type_DescriptorArray"),
                  .first_function = stated.need("type_JSFunction"),
                  .instructions = stated.need(is_code_apart ? "type_InstructionStream" : "type_Code"),
                  .interpreter_data = stated.need("type_InterpreterData"),
                  .scope_info = stated.need("type_ScopeInfo"),
                  .script = stated.need("type_Script"),
                  .shared = stated.need("type_SharedFunctionInfo"),
                  .shared_wrapper = stated.find("type_SharedFunctionInfoWrapper", kNoType)};
  layout.baseline_kind = stated.need("CodeKindBaseline");
  layout.code_header_size = is_code_apart ? 0 : stated.need("class_Code__instruction_start");
  layout.bytecode_header_size = stated.need("class_BytecodeArray__data");
  layout.closure_shared = stated.need("class_JSFunction__shared");
  layout.shared_name = stated.need("class_SharedFunctionInfo__name_or_scope_info");
  layout.shared_script = stated.find("class_SharedFunctionInfo__script_or_debug_info", 0);
  if (layout.shared_script == 0) layout.shared_script = stated.need("class_SharedFunctionInfo__script");
  layout.shared_flags = stated.need("class_SharedFunctionInfo__flags");
  layout.scope_first_local = stated.need("scopeinfo_idx_first_vars");
  return layout;
}

}  // namespace

const VersionFacts* facts_of(int32_t major, int32_t minor) {
  const auto* found = std::ranges::find_if(
      kVersions, [&](const VersionFacts& facts) { return facts.major == major && facts.minor == minor; });
  return found == kVersions.end() ? nullptr : found;
}

bool is_known_library(std::string_view name) {
  return std::ranges::any_of(kVersions, [&](const VersionFacts& facts) {
    return name == fmt::format("{}{}", kLibraryStem, facts.library_number);
  });
}

Build build_in(const ElfFile& file, bool wants_tables) {
  Build build;
  StatedConstants stated;
  std::optional<int32_t> major;
  int32_t minor = 0;
  Bytes bytecode_sizes;
  const auto take = [&](const Symbol& symbol) {
    constexpr std::string_view kPrefix = "v8dbg_";
    const std::string_view name = symbol.name;
    // A zero may have no bytes in the file.
    const auto value = [&] { return ByteReader(file.bytes_at(symbol.range.start)).u32(); };
    if (name.starts_with(kPrefix)) stated.add(name.substr(kPrefix.size()), value());
    if (name == "_ZN2v88internal7Version6major_E") major = static_cast<int32_t>(value());
    if (name == "_ZN2v88internal7Version6minor_E") minor = static_cast<int32_t>(value());
    if (name == "_ZN2v88internal12_GLOBAL__N_1L16builtin_metadataE") build.builtin_names = symbol.range.start;
    if (name == "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE")
      bytecode_sizes = slice(file.bytes_at(symbol.range.start), 0, symbol.range.size());
  };
  for_each_variable(file, take, wants_tables ? UINT64_MAX : sizeof(uint32_t));
  if (!major) return {.refusal = "its file does not say which V8 it has"};

  build.version = fmt::format("V8 {}.{}", *major, minor);
  const VersionFacts* facts = facts_of(*major, minor);
  if (facts == nullptr) {
    build.refusal = build.version + " is not known to this prof";
    return build;
  }
  const bool has_full_pointers = stated.need("TaggedSize") == sizeof(uint64_t);
  Layout layout = layout_from(*facts, stated);
  layout.bytecode_sizes = bytecode_sizes;
  if (!stated.missing().empty()) {
    build.refusal = fmt::format("its file lacks V8's symbol v8dbg_{}", stated.missing());
  } else if (!has_full_pointers) {
    build.refusal = "its V8 compresses pointers";
  } else {
    build.layout = layout;
  }
  return build;
}

std::string_view library_needed_by(const ElfFile& file) {
  const Bytes names = file.section_bytes(".dynstr");
  const size_t place = as_text(names).find(kLibraryStem);
  return place == std::string_view::npos ? "" : text_at(names, place);
}

}  // namespace prof::node
