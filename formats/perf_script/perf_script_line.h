// One line of `perf script`. Its fields are told by their shape, since -F chooses them and pasting changes the blanks.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace prof {

/// As in "1208 heavy+0x18 (/bin/app)". What the line does not give is empty.
struct ScriptFrame {
  uint64_t address = 0;
  std::string_view symbol;
  std::string_view module;
  bool is_inlined = false;
  std::string_view file;
  uint32_t line = 0;
};

/// As in "app 7/8 [001] 12.000345: 250000 cpu-clock:u:".
struct ScriptSample {
  std::string_view thread;
  std::optional<int32_t> pid;
  std::optional<int32_t> tid;
  std::optional<double> time;
  std::optional<int64_t> period;
  std::string_view event;            ///< Without its modifiers.
  std::optional<ScriptFrame> frame;  ///< If it has no call chain.
};

bool has_time_field(std::string_view line);
/// Empty unless the line starts with an address. In a chain, that may be as short as one in the vDSO.
std::optional<ScriptFrame> parse_script_frame(std::string_view line, bool is_in_chain = false);
/// Any text is at least a thread's name.
ScriptSample parse_script_sample(std::string_view line);
/// Takes the line that `-F +srcline` puts under a frame. False if it is not one.
bool parse_script_source(std::string_view line, ScriptFrame& frame);

}  // namespace prof
