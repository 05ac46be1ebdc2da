// The table that Go's runtime keeps for its own tracebacks. It survives stripping.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/base/address.h"
#include "core/base/byte_reader.h"

namespace prof {

class ElfFile;

/// For 64-bit programs from Go 1.18 on. It only points into the file, which must outlive it.
class GoTable {
 public:
  struct Function {
    ElfRange range;
    std::string_view name;
    bool is_outermost = false;
    bool writes_stack_pointer = false;  ///< In a way that frame_size() does not describe.
    bool is_assembly = false;
    Bytes record;
  };

  struct Frame {
    std::string_view name;
    std::string_view file;
    uint32_t line = 0;
    uint32_t start_line = 0;  ///< 0 before Go 1.20.
  };

  /// Empty if the file is not a Go program, or its table is too old or damaged.
  static std::optional<GoTable> find_in(const ElfFile& file);
  /// `text` is the address that function offsets count from. `function_data` holds the inlining trees, and may be
  /// empty.
  static std::optional<GoTable> parse(Bytes table, ElfAddress text, Bytes function_data);

  std::optional<Function> function_at(ElfAddress address) const;
  /// How far the stack pointer is below where it was on entry.
  std::optional<int32_t> frame_size(const Function& function, ElfAddress address) const;
  /// Innermost first. The last is the function itself.
  std::vector<Frame> frames_at(const Function& function, ElfAddress address) const;

 private:
  std::optional<int32_t> value_at(uint32_t program, const Function& function, ElfAddress address) const;
  Frame frame_at(std::string_view name, const Function& function, ElfAddress address) const;
  Bytes inlining_tree(const Function& function) const;
  /// The size of a function's record before its variable part.
  size_t fixed_size() const { return is_before_1_20_ ? 40 : 44; }

  bool is_before_1_20_ = false;
  uint8_t pc_unit_ = 1;
  uint64_t function_count_ = 0;
  ElfAddress text_;
  Bytes names_;
  Bytes unit_files_;
  Bytes file_names_;
  Bytes programs_;
  Bytes functions_;
  Bytes function_data_;
};

}  // namespace prof
