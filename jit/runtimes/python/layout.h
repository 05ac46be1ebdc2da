// Where one build of CPython keeps what prof reads, and the recipe that follows from that.
#pragma once

#include "core/process/address_space.h"
#include "core/process/recipe.h"

namespace prof::python {

// The words of a capture's rows.
enum ThreadWord : uint8_t { kState, kCFrame, kInnermost, kCallersCFrame, kSureCaller };
enum FrameWord : uint8_t {
  kFrame,
  kCode,
  kInstruction,
  kFlags,
  kGlobals,
  // These tell a code object from an earlier one at its address.
  kSerial,
  kFile,
  kName,
  kLineTable,
  kNameHash,
  kNameStart,  ///< Its first characters, if they are ASCII.
  kGenerator,  ///< Only up to 3.10, where kFlags tells whether a loop has taken over its values.
};

/// The numbers are offsets, which are the same on every 64-bit CPU. 0 stands for a field that the version lacks.
struct Layout {
  int minor = 0;
  ProcessAddress runtime;
  ElfRange loop;
  StateSearch search{};
  struct {
    int32_t c_frame, innermost;
  } state{};
  struct {
    int32_t previous, innermost;
  } c_frame{};  ///< It lies in the native frame of a loop.
  struct {
    int32_t previous, code, globals, instruction, flags, generator;
  } frame{};
  struct {
    int32_t serial, file, name, qualified_name, line_table, first_line, first_traceable, bytecode;
  } code{};

  Recipe recipe() const;
};

/// Without what only a file can tell. Its search's `first_list` is still an offset.
Layout layout_of(int minor);

struct Build {
  std::optional<Layout> layout;
  std::string version;  ///< Empty if the file is not the interpreter.
  std::string refusal;
};

Build identify(const Mapping& mapping);

}  // namespace prof::python
