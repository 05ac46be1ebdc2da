#include "jit/runtimes/python/layout.h"

#include <fmt/format.h>

#include "jit/reading/interpreter_file.h"
#include "jit/reading/interpreter_reader.h"

namespace prof::python {
namespace {

constexpr int kOldest = 9;
constexpr int kNewest = 14;

/// From 3.13 the runtime starts with a table of offsets, some of which change between patches.
void read_own_offsets(Bytes table, Layout& layout) {
  const auto at = [&](size_t place) { return static_cast<int32_t>(ByteReader(table, place).u32()); };
  const size_t state = layout.minor == 13 ? 168 : 192;
  layout.search = {ByteReader(table, 40).u32(), at(64), at(72), at(state), at(state + 8), at(state + 24)};
  layout.state = {0, at(state + 16)};
}

}  // namespace

Layout layout_of(int minor) {
  Layout layout{.minor = minor};
  switch (minor) {
    case 9:
    case 10:
      layout.search = {32, 0, 8, 8, 16, 176};
      layout.state = {0, 24};
      layout.frame = {24, 32, 48, minor == 10 ? 96 : 104, minor == 10 ? 80 : 72, minor == 10 ? 88 : 96};
      layout.code = {40, 104, 112, 0, 120, 40, 0, 0};
      break;
    case 11:
      layout.search = {40, 0, 16, 8, 16, 152};
      layout.state = {56, 0};
      layout.c_frame = {16, 8};
      layout.frame = {48, 32, 8, 56, 64};
      layout.code = {72, 112, 120, 128, 136, 72, 168, 184};
      break;
    default:
      layout.search = {40, 0, 72, 8, 16, 136};
      layout.state = {56, 0};
      layout.c_frame = {8, 0};
      layout.frame = {8, 0, 24, 56, minor == 14 ? 72 : 64};
      const int32_t growth = 8 * (minor - 12);
      layout.code = {88, 112, 120, 128, 136, 68, 176 + growth, 192 + growth};
  }
  return layout;
}

Recipe Layout::recipe() const {
  Recipe recipe{.mark = runtime.value, .search = search, .first = kInnermost, .link = frame.previous};
  RowBuilder thread(recipe.thread);
  if (state.c_frame != 0) thread.load(kCFrame, kState, state.c_frame);
  state.innermost != 0 ? thread.load(kInnermost, kState, state.innermost)
                       : thread.load(kInnermost, kCFrame, c_frame.innermost);
  if (state.c_frame != 0) {
    thread.load(kCallersCFrame, kCFrame, c_frame.previous);
    thread.load(recipe.sure_caller = kSureCaller, kCallersCFrame, c_frame.innermost);
  }
  RowBuilder row(recipe.frame);
  row.load(kCode, kFrame, frame.code);
  row.load(kInstruction, kFrame, frame.instruction);
  row.load(kFlags, kFrame, frame.flags);
  row.load(kGlobals, kFrame, frame.globals);
  row.load(kSerial, kCode, code.serial);
  row.load(kFile, kCode, code.file);
  row.load(kName, kCode, code.name);
  row.load(kLineTable, kCode, code.line_table);
  row.load(kNameHash, kName, 24);
  row.load(kNameStart, kName, minor < 12 ? 48 : 40);
  if (frame.generator != 0) row.load(kGenerator, kFrame, frame.generator);
  return recipe;
}

Build identify(const Mapping& mapping) {
  const ElfFile& file = *mapping.elf();
  auto symbols =
      find_symbols(file, {"_PyRuntime", "_PyEval_EvalFrameDefault", "Py_Version", "Py_NewRef", "PyCMethod_New"});
  if (!symbols.contains("_PyEval_EvalFrameDefault")) return {};
  // Before 3.11 it has no number, so what it has gained tells.
  const uint32_t number = symbols.contains("Py_Version")  ? ByteReader(file.bytes_at(symbols["Py_Version"].start)).u32()
                          : symbols.contains("Py_NewRef") ? 0x030a00f0
                          : symbols.contains("PyCMethod_New") ? 0x030900f0
                                                              : 0;
  const auto minor = static_cast<int>(number >> 16 & 0xff);
  Build build{.version = number == 0 ? "an older CPython" : fmt::format("CPython {}.{}", number >> 24, minor)};
  const Bytes runtime = file.bytes_at(symbols["_PyRuntime"].start);
  if (number >> 24 != 3 || minor < kOldest || minor > kNewest || !file.is_64_bit()) {
    build.refusal = fmt::format("it is {}, and prof knows 3.{} to 3.{} with 64 bits", build.version, kOldest, kNewest);
  } else if ((number & 0xf0) < 0xc0) {
    build.refusal = fmt::format("it is an alpha or a beta of {}", build.version);
  } else if (symbols["_PyRuntime"].start.value == 0 || (minor >= 13 && !as_text(runtime).starts_with("xdebugpy"))) {
    build.refusal = "it does not export _PyRuntime";
  } else if (minor >= 13 && ByteReader(runtime, 16).u64() != 0) {
    build.refusal = fmt::format("it is a free-threaded build of {}, whose objects prof does not know", build.version);
  } else {
    Layout& layout = build.layout.emplace(layout_of(minor));
    if (minor >= 13) read_own_offsets(runtime, layout);
    layout.runtime = mapping.to_process(symbols["_PyRuntime"].start);
    layout.search.first_list += layout.runtime.value;
    layout.loop = symbols["_PyEval_EvalFrameDefault"];
  }
  return build;
}

}  // namespace prof::python
