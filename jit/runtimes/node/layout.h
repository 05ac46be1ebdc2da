// Where one build of V8 keeps things, from its `v8dbg_` symbols and from what is known of its version.
#pragma once

#include "core/binary/elf_file.h"

namespace prof::node {

/// What no symbol states in every version. Fields are offsets in bytes, unless they say otherwise.
struct VersionFacts {
  int32_t major = 0;
  int32_t minor = 0;
  uint32_t library_number = 0;  ///< As in libnode.so.108.

  /// Of a Code object. Where `code_start` is 0, the instructions follow the object itself.
  uint32_t code_data = 0;  ///< Its bytecode, or its deoptimization data.
  uint32_t code_positions = 0;
  uint32_t code_start = 0;
  uint32_t code_size = 0;
  uint32_t code_flags = 0;
  uint32_t regexp_kind = 0;

  uint32_t bytecode_positions = 0;
  uint32_t position_flag_bits = 0;  ///< How many lie under each offset in a table of source positions.
  uint32_t literals_index = 0;      ///< In deoptimization data.
  bool has_maglev_without_positions = false;
};

/// Null if the version is not known.
const VersionFacts* facts_of(int32_t major, int32_t minor);
/// By the name of Node's library, as in "libnode.so.108".
bool is_known_library(std::string_view name);

struct Layout : VersionFacts {
  /// The numbers that maps give to classes. One that this version lacks matches no object.
  struct Types {
    uint32_t bytecode = 0;
    uint32_t code = 0;
    uint32_t debug_info = 0;
    uint32_t descriptors = 0;
    uint32_t first_function = 0;
    uint32_t instructions = 0;  ///< Whatever lies before the instructions, on a page of code.
    uint32_t interpreter_data = 0;
    uint32_t scope_info = 0;
    uint32_t script = 0;
    uint32_t shared = 0;
    uint32_t shared_wrapper = 0;
  };

  Types types;
  uint32_t baseline_kind = 0;
  uint32_t code_header_size = 0;  ///< Only where `code_start` is 0.
  uint32_t bytecode_header_size = 0;
  uint32_t closure_shared = 0;
  uint32_t shared_name = 0;
  uint32_t shared_script = 0;
  uint32_t shared_flags = 0;
  uint32_t scope_first_local = 0;  ///< An index.
  /// The size of each bytecode, in three rows: alone, and after each of the two prefixes. May be empty.
  Bytes bytecode_sizes;
};

/// What a file's symbols say of the V8 in it.
struct Build {
  std::string version;  ///< As in "V8 11.3"; empty if the file has no V8.
  std::optional<Layout> layout;
  std::string refusal;  ///< Why there is no layout, as a clause.
  std::optional<ElfAddress> builtin_names;
};

/// The result points into the file.
/// Without the tables, it is quicker, and only tells whether the build can be read.
Build build_in(const ElfFile& file, bool wants_tables = true);
/// The name of Node's library, if the file is a program that loads V8 from that; else empty.
std::string_view library_needed_by(const ElfFile& file);

}  // namespace prof::node
