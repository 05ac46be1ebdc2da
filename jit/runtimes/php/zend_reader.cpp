#include "jit/runtimes/php/zend_reader.h"

#include <fmt/format.h>

#include "core/base/bounded_cache.h"
#include "jit/reading/interpreter_file.h"
#include "jit/reading/interpreter_reader.h"
#include "jit/runtimes/runtime.h"

namespace prof::php {
namespace {

enum ThreadWord : uint8_t { kInnermost = 1, kInnermostFunction, kInstructions, kInstructionCount };
/// Each string is followed by its hash.
enum FrameWord : uint8_t {
  kFrame,
  kInstruction,
  kCallFlags,
  kFunction,
  kKind,
  kLine,
  kName,
  kScope = kName + 2,
  kClassName,
  kFile = kClassName + 2,
};

constexpr uint64_t kInstructionSize = 32;
constexpr int32_t kLineOfInstruction = 24;

/// The numbers are offsets.
struct Version {
  std::string_view name;
  std::string_view interface;                     ///< The date in the id that its extensions must have.
  int32_t innermost;                              ///< In the executor's globals.
  int32_t instruction_count, instructions, file;  ///< In a function.
};

constexpr std::array<Version, 7> kVersions{{{"7.4", "20190902", 488, 60, 64, 136},
                                            {"8.0", "20200930", 488, 68, 72, 144},
                                            {"8.1", "20210902", 488, 68, 72, 144},
                                            {"8.2", "20220829", 488, 80, 88, 152},
                                            {"8.3", "20230831", 488, 76, 80, 144},
                                            {"8.4", "20240924", 488, 96, 104, 168},
                                            {"8.5", "20250925", 512, 96, 104, 168}}};

struct Engine {
  std::optional<Recipe> recipe;
  ElfRange loop;
  std::string version;  ///< Empty if the file is not the engine.
  std::string refusal;
};

Recipe make_recipe(const Version& version, ProcessAddress globals) {
  Recipe recipe{.mark = globals.value, .first = kInnermost, .link = 48};
  RowBuilder thread(recipe.thread);
  thread.load(kInnermost, globals + static_cast<uint64_t>(version.innermost));
  thread.load(kInnermostFunction, kInnermost, 24);
  thread.load(kInstructions, kInnermostFunction, version.instructions);
  thread.load(kInstructionCount, kInnermostFunction, version.instruction_count);
  RowBuilder row(recipe.frame);
  const auto load_string = [&](uint8_t word, uint8_t base, int32_t offset) {
    row.load(word, base, offset);
    row.load(word + 1, word, 8);
  };
  row.load(kInstruction, kFrame, 0);
  row.load(kCallFlags, kFrame, 40);
  row.load(kFunction, kFrame, 24);
  row.load(kKind, kFunction, 0);
  row.load(kLine, kInstruction, kLineOfInstruction);
  load_string(kName, kFunction, 8);
  row.load(kScope, kFunction, 16);
  load_string(kClassName, kScope, 8);
  load_string(kFile, kFunction, version.file);
  return recipe;
}

Engine identify(const Mapping& mapping) {
  auto symbols = find_symbols(*mapping.elf(), {"executor_globals", "execute_ex"});
  if (!symbols.contains("execute_ex")) return {};
  if (!symbols.contains("executor_globals"))
    return {.version = "PHP", .refusal = "it is a thread-safe (ZTS) build, and prof knows only the usual one"};
  const std::string_view constants = as_text(mapping.elf()->section_bytes(".rodata"));
  for (const Version& version : kVersions) {
    const std::string id = fmt::format("API{},NTS", version.interface) + '\0';
    if (!mapping.elf()->is_64_bit() || constants.find(id) == std::string_view::npos) continue;
    return {make_recipe(version, mapping.to_process(symbols["executor_globals"].start)), symbols["execute_ex"],
            fmt::format("PHP {}", version.name)};
  }
  return {
      .version = "PHP",
      .refusal = fmt::format("it is no release build of PHP {} to {}", kVersions.front().name, kVersions.back().name)};
}

/// Bernstein's, with the top bit set. Bytes past ASCII are signed on some CPUs.
bool has_hash(std::string_view text, uint64_t hash) {
  uint64_t as_signed = 5381;
  uint64_t as_unsigned = as_signed;
  for (const char character : text) {
    as_signed = 33 * as_signed + static_cast<uint64_t>(int64_t{static_cast<int8_t>(character)});
    as_unsigned = 33 * as_unsigned + static_cast<uint8_t>(character);
  }
  return as_signed << 1 == hash << 1 || as_unsigned << 1 == hash << 1;
}

// A server frees all that a request has compiled, and the next request's has the same addresses. So a string is known
// by its hash, and is believed only if its text has that.
class ZendReader final : public InterpreterReader {
 public:
  ZendReader(const Recipe& recipe, ElfRange loop, const Mapping& mapping, const ReaderInputs& inputs)
      : InterpreterReader(recipe, inputs.memory), loop_(mapping, loop), names_(inputs.names) {}

 private:
  void read(const Row& thread, std::span<const Row> frames, const Instant& instant, const Walk& walk,
            Script& script) override;
  LoopFrame loop_of(const Frame& frame) const override {
    if (frame.is_generated()) return {LoopPart::kStandInLoop};
    return loop_.contains(frame.address()) ? LoopFrame{LoopPart::kLoop, loop_.start()} : LoopFrame{};
  }

  std::optional<std::string> text(const Row& row, FrameWord word, Nanoseconds time);
  uint32_t function_of(const Row& row, bool is_users, Nanoseconds time);
  uint32_t running_line(const Row& thread, const Row& row, const Instant& instant);

  WholeFunction loop_;
  ManagedFrames& names_;
  uint32_t delegating_ = names_.frame(std::array{ManagedFrames::Place{names_.function(kRuntime, "{yield from}", "")}});
  BoundedCache<std::array<uint64_t, 3>, uint32_t> functions_{1 << 16};
  /// By an instruction's address, its file's hash and the size of its function.
  BoundedCache<std::array<uint64_t, 3>, uint32_t> lines_{1 << 18};
};

// The name of an anonymous class goes on after a NUL.
std::optional<std::string> ZendReader::text(const Row& row, FrameWord word, Nanoseconds time) {
  constexpr uint64_t kLongestText = 8192;
  if (row[word] == 0) return "";
  RemoteMemory& memory = memory_since(time);
  const uint64_t length = memory.word(row[word] + 16);
  const auto bytes = length <= kLongestText ? memory.bytes(row[word] + 24, length) : std::nullopt;
  if (!bytes || (row[word + 1] != 0 && !has_hash(as_text(*bytes), row[word + 1]))) return std::nullopt;
  if (row[word + 1] == 0 && (memory.word(row[word]) >> 32 & 0xf) != 6) return std::nullopt;  // Its type.
  return std::string(text_at(*bytes, 0));
}

uint32_t ZendReader::function_of(const Row& row, bool is_users, Nanoseconds time) {
  const auto key_of = [&](FrameWord word) { return row[word + 1] != 0 ? row[word + 1] : row[word]; };
  uint32_t& function = functions_[{key_of(kName), key_of(kClassName), is_users ? key_of(kFile) : 0}];
  if (function != 0) return function;
  const std::optional<std::string> name = text(row, kName, time);
  const std::optional<std::string> scope = text(row, kClassName, time);
  const std::optional<std::string> file = is_users ? text(row, kFile, time) : "";
  if (!name || !scope || !file) return 0;
  const std::string shown = name->empty() ? "{main}" : scope->empty() ? *name : *scope + "::" + *name;
  return function = names_.function(kRuntime, shown, *file);
}

// The loop keeps its instruction in the last general register, and saves it in the frame only before it calls out.
uint32_t ZendReader::running_line(const Row& thread, const Row& row, const Instant& instant) {
  const uint64_t size = static_cast<uint32_t>(thread[kInstructionCount]) * kInstructionSize;
  for (const uint64_t number : {28U, 15U}) {
    const uint64_t instruction = instant.sampled.get(number).value_or(0);
    const uint64_t offset = instruction - thread[kInstructions];
    if (offset >= size || offset % kInstructionSize != 0 || instruction == row[kInstruction]) continue;
    uint32_t& line = lines_[{instruction, row[kFile + 1] + row[kName + 1], size}];
    if (line != 0) return line;
    RemoteMemory& memory = memory_since(instant.time);
    if (memory.word(row[kInstruction] + kLineOfInstruction) != row[kLine]) break;
    return line = static_cast<uint32_t>(memory.word(instruction + kLineOfInstruction));
  }
  return static_cast<uint32_t>(row[kLine]);
}

void ZendReader::read(const Row& thread, std::span<const Row> frames, const Instant& instant, const Walk& /*walk*/,
                      Script& script) {
  constexpr uint8_t kInternal = 1;
  constexpr uint64_t kEntersLoop = 1 << 17;
  constexpr uint64_t kOfGenerator = 1 << 24;
  bool is_generator = false;
  script.is_surely_the_threads = false;  // The process has one set of frames, whichever thread is sampled.
  for (const Row& row : frames) {
    // One such frame stands for all the generators that are waiting for the next, and does not say which they are.
    if (row[kFunction] == 0) {
      if (!script.frames.empty() && is_generator) script.frames.push_back({delegating_});
      continue;
    }
    is_generator = (row[kCallFlags] & kOfGenerator) != 0;
    const bool is_users = static_cast<uint8_t>(row[kKind]) != kInternal;
    if (!is_users && row[kName] == 0) {
      // A fiber starts with such a one, and what has resumed it is on another native stack.
      if (script.frames.empty()) continue;
      script.cut.reset();
      break;
    }
    const uint32_t line = !is_users               ? 0
                          : &row == frames.data() ? running_line(thread, row, instant)
                                                  : static_cast<uint32_t>(row[kLine]);
    script.frames.push_back(
        {names_.frame(std::array{ManagedFrames::Place{function_of(row, is_users, instant.time), line}}),
         is_users && (row[kCallFlags] & kEntersLoop) != 0});
  }
}

}  // namespace

std::optional<Recipe> recipe_for(const Mapping& mapping) { return identify(mapping).recipe; }

std::unique_ptr<RuntimeReader> make_zend_reader(const Recipe& recipe, ElfRange loop, const Mapping& mapping,
                                                const ReaderInputs& inputs) {
  return std::make_unique<ZendReader>(recipe, loop, mapping, inputs);
}

ReaderOpening open_zend_reader(const ReaderInputs& inputs) {
  for (const Mapping& mapping : inputs.mappings) {
    const Engine engine = identify(mapping);
    if (engine.recipe) return {make_zend_reader(*engine.recipe, engine.loop, mapping, inputs), engine.version};
    if (!engine.version.empty()) return {nullptr, engine.version, engine.refusal};
  }
  return {};
}

}  // namespace prof::php
