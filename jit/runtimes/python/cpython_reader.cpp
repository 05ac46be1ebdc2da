#include "jit/runtimes/python/cpython_reader.h"

#include <fmt/format.h>

#include "core/base/bounded_cache.h"
#include "jit/reading/interpreter_file.h"
#include "jit/reading/interpreter_reader.h"
#include "jit/runtimes/python/line_table.h"
#include "jit/runtimes/python/qualified_names.h"
#include "jit/runtimes/runtime.h"

namespace prof::python {
namespace {

constexpr uint8_t kOwnedByGenerator = 1;
constexpr uint8_t kOwnedByLoop = 3;

class CPythonReader final : public InterpreterReader {
 public:
  CPythonReader(const Layout& layout, const Mapping& mapping, const ReaderInputs& inputs)
      : InterpreterReader(layout.recipe(), inputs.memory),
        layout_(layout),
        loop_(mapping, layout.loop),
        names_(inputs.names),
        objects_(layout.minor, inputs.memory) {}

  std::string_view name_of_thread(int32_t own_tid, std::string_view kernels_name, Nanoseconds time) override;

 private:
  /// A code object's address, and the words from kSerial on.
  using Identity = std::array<uint64_t, 7>;
  struct Code {
    uint32_t function = 0;
    bool is_whole = false;  ///< It was still there when it was read.
    uint32_t size = 0;      ///< Of its instructions, where a frame has the address of one.
    uint32_t first_traceable = 0;
    LineTable lines;
  };

  void read(const Row& thread, std::span<const Row> frames, const Instant& instant, const Walk& walk,
            Script& script) override;
  // What --jit=python has it generate only enters the loop.
  LoopFrame loop_of(const Frame& frame) const override {
    if (frame.is_generated()) return {LoopPart::kStandIn};
    return loop_.contains(frame.address()) ? LoopFrame{LoopPart::kLoop, loop_.start()} : LoopFrame{};
  }

  uint8_t owner_of(const Row& row) const {
    return static_cast<uint8_t>(row[kFlags] >> (layout_.minor == 11 ? 40 : layout_.minor == 14 ? 16 : 48));
  }
  bool ends_run(const Row& row) const;
  bool only_passes_a_throw(const Row& row) const;
  bool is_still_there(const Row& row, RemoteMemory& memory);
  Code read_code(const Row& row, Nanoseconds time);
  uint32_t name_frame(const Row& row, Nanoseconds time);

  Layout layout_;
  WholeFunction loop_;
  ManagedFrames& names_;
  Objects objects_;
  QualifiedNames qualified_{layout_, objects_};
  BoundedCache<Identity, Code> codes_{1 << 16};
  Object threading_ = 0;  ///< That module's globals, once a frame has shown them.
  absl::flat_hash_map<int32_t, std::string> thread_names_;
  Nanoseconds threads_read_ = 0;
};

bool CPythonReader::is_still_there(const Row& row, RemoteMemory& memory) {
  const auto has = [&](int32_t offset, FrameWord word) { return objects_.field(row[kCode], offset) == row[word]; };
  const auto& fields = layout_.code;
  memory.forget(row[kCode], static_cast<size_t>(fields.line_table) + sizeof(Object));
  return objects_.is_a(row[kCode], "code") && has(fields.serial, kSerial) && has(fields.file, kFile) &&
         has(fields.name, kName) && has(fields.line_table, kLineTable);
}

// The code of a module or of a class's body goes as soon as it has run. A class's name stays.
CPythonReader::Code CPythonReader::read_code(const Row& row, Nanoseconds time) {
  RemoteMemory& memory = memory_since(time);
  const auto field = [&](int32_t offset) { return objects_.field(row[kCode], offset); };
  const auto function = [&](const std::string& name, const std::string& file) {
    return names_.function(kRuntime, fmt::format("py::{}:{}", name, file), file);
  };
  const bool has_hash = row[kNameHash] != UINT64_MAX;
  const auto without_code = [&](const std::optional<std::string>& name) -> Code {
    if (row[kNameStart] == ByteReader(as_bytes("<module>")).u64()) return {function("<module>", "")};
    return {name && has_hash ? function(*name, "") : 0};
  };
  const std::optional<std::string> name = objects_.text(row[kName]);
  if (!name || (has_hash && objects_.field(row[kName], 24) != row[kNameHash])) return without_code(std::nullopt);
  const std::optional<std::string> file = objects_.text(row[kFile]);
  const std::optional<std::vector<uint8_t>> table = objects_.content(row[kLineTable]);
  const std::optional<std::string> qualified = layout_.minor < 11
                                                   ? qualified_.of(row[kCode], *name, row[kGlobals], memory.epoch())
                                                   : objects_.text(field(layout_.code.qualified_name));
  if (!file || !table || !qualified || !is_still_there(row, memory)) return without_code(name);
  if (*name == "_bootstrap" && file->ends_with("threading.py")) threading_ = row[kGlobals];
  const auto first_line = static_cast<int32_t>(field(layout_.code.first_line));
  return {function(*qualified, *file), true, static_cast<uint32_t>(2 * field(16)),
          static_cast<uint32_t>(2 * field(layout_.code.first_traceable)), LineTable(layout_.minor, *table, first_line)};
}

uint32_t CPythonReader::name_frame(const Row& row, Nanoseconds time) {
  if (row[kCode] % 2 != 0) return Script::kUnseen;  // 3.14 marks its own static code so.
  const Identity identity{row[kCode],      row[kSerial],   row[kFile],     row[kName],
                          row[kLineTable], row[kNameHash], row[kNameStart]};
  const Code& code = codes_.get(identity, [&] { return read_code(row, time); });
  int64_t offset = static_cast<int32_t>(row[kInstruction]) * int64_t{layout_.minor == 10 ? 2 : 1};
  if (layout_.minor >= 11 && code.is_whole) {
    offset = static_cast<int64_t>(row[kInstruction] - row[kCode] - static_cast<uint64_t>(layout_.code.bytecode));
    // It has not started, or is being made or taken down. A traceback leaves it out too.
    if (offset < (owner_of(row) == kOwnedByGenerator ? -2 : int64_t{code.first_traceable}) || offset > code.size)
      return Script::kUnseen;
  }
  return names_.frame(std::array{
      ManagedFrames::Place{code.function, code.lines.line_at(static_cast<uint64_t>(std::max<int64_t>(offset, 0)))}});
}

// Up to 3.10 each frame has a loop of its own. 3.11 marks the outermost of a run. After that, the loop keeps a frame in
// its native one, as the caller of the run.
bool CPythonReader::ends_run(const Row& row) const {
  return layout_.minor < 11 || (layout_.minor == 11 ? (row[kFlags] >> 32 & 0xff) != 0 : owner_of(row) == kOwnedByLoop);
}

// While an exception is thrown into a coroutine, those that await it are linked in as its callers, and no loop runs
// them.
bool CPythonReader::only_passes_a_throw(const Row& row) const {
  return row[kGenerator] != 0 && (layout_.minor == 9 ? row[kFlags] != 0 : static_cast<int32_t>(row[kFlags]) >= 0);
}

void CPythonReader::read(const Row& thread, std::span<const Row> frames, const Instant& instant, const Walk& /*walk*/,
                         Script& script) {
  uint64_t c_frame = thread[kCFrame];
  // These versions make a loop the thread's innermost before they have given it a frame.
  if (layout_.state.c_frame != 0) {
    const auto last = std::ranges::find_if(frames, [&](const Row& row) { return ends_run(row); });
    const auto caller = std::ranges::find(frames, thread[kSureCaller], [](const Row& row) { return row[kFrame]; });
    if (last == frames.end() ? !script.cut : last + 1 != caller) {
      frames = {caller, frames.end()};
      c_frame = thread[kCallersCFrame];
    }
  }
  for (const Row& row : frames) {
    const bool is_loops = layout_.minor >= 12 && owner_of(row) >= kOwnedByLoop;
    const bool is_last = &row == &frames.back();
    if (layout_.minor < 11 && &row != &frames.front() && only_passes_a_throw(row)) {
      script.frames.back().ends_run = false;
      if (is_last && !script.cut) script.cut = WalkEnd::kOtherStack;  // 3.9 does not link it to its own caller.
    }
    script.frames.push_back({is_loops ? Script::kUnseen : name_frame(row, instant.time), ends_run(row)});
    if (layout_.minor < 11 || !ends_run(row)) continue;
    const uint64_t outer = instant.stack.read(c_frame + static_cast<uint64_t>(layout_.c_frame.previous)).value_or(0);
    // In 3.11 those have the mark of a run's end too. But the next loop out is not at the frame after them.
    if (layout_.minor == 11 && owner_of(row) == kOwnedByGenerator && !is_last) {
      const uint64_t next = (&row + 1)->at(kFrame);
      const auto theirs = instant.stack.read(outer + static_cast<uint64_t>(layout_.c_frame.innermost));
      script.frames.back().ends_run = outer == 0 || theirs == next;
    }
    if (!script.frames.back().ends_run) continue;
    script.frames.back().anchor = is_loops ? row[kFrame] : c_frame;
    c_frame = outer;
  }
}

std::string_view CPythonReader::name_of_thread(int32_t own_tid, std::string_view /*kernels_name*/, Nanoseconds time) {
  constexpr size_t kMostThreads = 1 << 16;
  const Nanoseconds age = time - threads_read_;
  if (threading_ != 0 && (age > kSecond || (age > 0 && !thread_names_.contains(own_tid)))) {
    threads_read_ = memory_since(time).epoch();
    if (thread_names_.size() > kMostThreads) thread_names_.clear();
    objects_.for_each_item(objects_.item(threading_, "_active"), [&](Object /*ident*/, Object thread) {
      const std::optional<int32_t> tid = objects_.small_integer(objects_.attribute(thread, "_native_id"));
      const std::optional<std::string> name = objects_.text(objects_.attribute(thread, "_name"));
      // The first thread's earlier samples have the program's name, and it is to stay one thread.
      if (tid && name) thread_names_[*tid] = *name == "MainThread" ? "" : *name;
    });
    thread_names_.try_emplace(own_tid);
  }
  const auto known = thread_names_.find(own_tid);
  return known == thread_names_.end() ? std::string_view{} : known->second;
}

}  // namespace

std::unique_ptr<RuntimeReader> make_cpython_reader(const Layout& layout, const Mapping& mapping,
                                                   const ReaderInputs& inputs) {
  return std::make_unique<CPythonReader>(layout, mapping, inputs);
}

ReaderOpening open_cpython_reader(const ReaderInputs& inputs) {
  for (const Mapping& mapping : inputs.mappings) {
    const Build build = identify(mapping);
    if (build.layout) return {make_cpython_reader(*build.layout, mapping, inputs), build.version};
    if (!build.version.empty()) return {nullptr, build.version, build.refusal};
  }
  return {};
}

}  // namespace prof::python
