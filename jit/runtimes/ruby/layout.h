// Where one build of CRuby keeps what prof reads, and the recipe that follows from that.
#pragma once

#include "core/process/address_space.h"
#include "core/process/recipe.h"

namespace prof::ruby {

/// The words of a frame's row in a capture.
enum FrameWord : uint8_t {
  kFrame,
  kPc,
  kSequence,
  kSelf,
  kEnvironment,
  kFlags,
  kMethod,       ///< Or what has taken its place in the environment,
  kMovedMethod,  ///< and then has it.
  // These tell a sequence of instructions from an earlier one at its address.
  kBody,
  kInstructions,
  kPath,
  kLabel,
};

constexpr int32_t kInstructionsOfBody = 8;
constexpr int32_t kPathOfBody = 64;
constexpr int32_t kLabelOfBody = 80;

struct Layout {
  int version = 0;  ///< As 301 for 3.1.
  Recipe recipe{};
  std::optional<ElfRange> loop;  ///< Empty if its symbol has been stripped.
  ProcessAddress object_class;   ///< The variable that has it.
};

struct Build {
  std::optional<Layout> layout;
  std::string version;  ///< Empty if the file is not the interpreter.
  std::string refusal;
};

Build identify(const Mapping& mapping);

}  // namespace prof::ruby
