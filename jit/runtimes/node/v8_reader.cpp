#include "jit/runtimes/node/v8_reader.h"

#include <fmt/format.h>

#include "jit/runtimes/node/builtins_in_file.h"
#include "jit/runtimes/node/frame_steps.h"
#include "jit/runtimes/runtime.h"

namespace prof::node {
namespace {

/// One frame of a walk, with all that was sampled.
struct SampledFrame {
  std::span<Frame> frames;
  size_t index = 0;
  const Registers& registers;
  const StackMemory& stack;
  Nanoseconds time = 0;

  Frame& frame() const { return frames[index]; }

  /// Empty if the frame pointer is still its caller's, or is that again.
  FrameSlots slots() const {
    const Frame& own = frame();
    const bool has_frame = index + 1 < frames.size() ? frames[index + 1].fp != own.fp : own.is_return_address;
    return has_frame ? slots_in_frame(stack, own.sp, own.fp, time) : FrameSlots{time};
  }
};

class V8Reader final : public RuntimeReader {
 public:
  V8Reader(const ReaderInputs& inputs, const Layout& layout, Builtins::Source builtins)
      : memory_(inputs.memory),
        names_(inputs.names),
        architecture_(inputs.architecture),
        registers_(registers_on(inputs.architecture)),
        objects_(memory_, layout),
        builtins_(memory_, std::move(builtins)) {}

  std::optional<Site> site_of(const Position& position, RuleSet& rules) override {
    const Rule* rule = steps_.rule_at(position, rules);
    return rule == nullptr ? std::nullopt : std::optional(Site{rule});
  }

  // prof may be held up between its look for collections and the reading of new code, and then it looks again.
  void name(std::span<Frame> frames, const Registers& sampled, const StackMemory& stack, Nanoseconds time) override {
    constexpr Nanoseconds kQuickestCollection = 2 * kMillisecond;
    catch_up(time);
    name_frames(frames, sampled, stack, time);
    if (!code_.has_added() || now() - epoch_ < kQuickestCollection) return;
    catch_up(now());
    if (!collections_.is_any_since(time)) return;
    for (Frame& frame : frames) frame.managed = 0;
    name_frames(frames, sampled, stack, time);
  }

 private:
  void name_frames(std::span<Frame> frames, const Registers& sampled, const StackMemory& stack, Nanoseconds time) {
    code_.start_sample();
    // A search of the stack is costly, and of no use to one that has only frames with CFI.
    const auto may_be_builtin = [](const Frame& frame) { return frame.rule->origin != Rule::Origin::kTable; };
    if (builtins_.is_empty())
      seek_builtins(sampled, std::ranges::any_of(frames, may_be_builtin) ? stack : StackMemory({}, {}, false));
    bool is_heap_watched = false;
    for (size_t index = frames.size(); index-- > 0;) {
      const SampledFrame at{frames, index, sampled, stack, time};
      Builtins::Builtin* builtin = builtins_.at(at.frame().address());
      if (builtin != nullptr && builtin->role != Builtins::Role::kInterpreter) name_builtin(at.frame(), *builtin);
      if (builtin != nullptr ? builtin->role != Builtins::Role::kInterpreter : !at.frame().is_generated()) continue;

      const FrameSlots slots = at.slots();
      // The outermost closure is the least likely to have moved.
      if (slots.closure != 0 && !is_heap_watched) is_heap_watched = collections_.watch_heap_of(slots.closure);
      if (builtin == nullptr && !name_machine_code(at, slots)) builtin = builtin_in_new_copy(at);
      if (builtin != nullptr && (builtin->role != Builtins::Role::kInterpreter || !name_interpreted(at, slots)))
        name_builtin(at.frame(), *builtin);
      const bool is_script = builtin == nullptr || at.frame().is_interpreted;
      if (is_script && at.frame().managed == 0 && slots.closure != 0) code_.note_lost_caller();
    }
  }

  void catch_up(Nanoseconds time) {
    memory_.catch_up(time);
    if (std::exchange(epoch_, memory_.epoch()) == memory_.epoch()) return;
    collections_.look();
    builtins_.check_copies();
  }

  uint32_t frame_called(std::string name) {
    return names_.frame(std::array{ManagedFrames::Place{names_.function(kRuntime, std::move(name), {})}});
  }

  void seek_builtins(const Registers& sampled, const StackMemory& stack) {
    builtins_.seek(sampled.get(registers_.root).value_or(0) - registers_.root_bias, stack);
  }

  /// A frame that nothing explains may be in a new worker's copy. Each stack is searched less and less often.
  Builtins::Builtin* builtin_in_new_copy(const SampledFrame& at) {
    constexpr uint64_t kStackStretch = 1 << 20;
    constexpr Nanoseconds kLongestPause = kSecond;
    Search& search = searches_[at.frame().sp / kStackStretch];
    if (at.time < search.next) return nullptr;
    search.pause = std::min(2 * search.pause + kMillisecond, kLongestPause);
    search.next = at.time + search.pause;
    seek_builtins(at.registers, at.stack);
    return builtins_.at(at.frame().address());
  }

  void name_builtin(Frame& frame, Builtins::Builtin& builtin) {
    if (builtins_.have_symbols() && !frame.is_generated()) return;
    if (builtin.frame == 0) builtin.frame = frame_called(fmt::format("Builtin:{}", builtin.name));
    frame.managed = builtin.frame;
  }

  /// Where an interpreted frame is in its bytecode. A handler stores that in the frame only when it makes a call.
  std::optional<int32_t> offset_in(const Code& bytecode, const SampledFrame& at, const FrameSlots& slots) {
    const auto checked = [&](uint64_t from_tagged) -> std::optional<int32_t> {
      const uint64_t header = objects_.layout().bytecode_header_size;
      const uint64_t from_start = from_tagged + kObjectTag;
      if (from_start + 1 < header || from_start >= bytecode.range.size()) return std::nullopt;
      return static_cast<int32_t>(from_start - header);
    };
    if (at.index == 1 && builtins_.role_at(at.frames.front().address()) == Builtins::Role::kHandler &&
        at.registers.get(registers_.bytecode) == slots.bytecode) {
      if (const auto offset = checked(at.registers.get(registers_.bytecode_offset).value_or(0))) return offset;
    }
    return checked(static_cast<uint64_t>(small_integer(slots.after_bytecode.front()).value_or(0)));
  }

  /// False if the interpreter has not made the function's frame yet, or has taken it down.
  bool name_interpreted(const SampledFrame& at, const FrameSlots& slots) {
    const bool is_cut_off = at.index + 1 == at.frames.size() && at.frame().is_return_address;
    at.frame().is_interpreted = is_object(slots.bytecode) || is_cut_off;
    if (!is_object(slots.bytecode)) return is_cut_off;
    if (KnownCode::Entry* entry = code_.bytecode(slots.bytecode, slots))
      at.frame().managed = code_.frame_at(*entry, offset_in(entry->code, at, slots));
    return true;
  }

  /// The code does not lead to its expression, but its own frame or its caller's has that somewhere.
  uint32_t regexp_frame(KnownCode::Entry& entry, const SampledFrame& at) {
    constexpr uint8_t kMostSearches = 16;
    constexpr uint64_t kReach = 96 * kWord;
    if (entry.frame == 0 && entry.searches < kMostSearches) {
      ++entry.searches;
      for (uint64_t offset = 0; offset < kReach && entry.frame == 0; offset += kWord) {
        if (const auto pattern = reader_.pattern_of(entry.code, at.stack.read(at.frame().sp + offset).value_or(0)))
          entry.frame = frame_called("RegExp:" + *pattern);
      }
    }
    return entry.frame != 0 ? entry.frame : frame_called("RegExp");
  }

  /// Until a builtin has made the frame of baseline code, the closure is in a register.
  FrameSlots with_closure(FrameSlots slots, const SampledFrame& at) const {
    if (slots.closure == 0 && at.index <= 1) slots.closure = at.registers.get(registers_.closure).value_or(0);
    return slots;
  }

  /// A frame of baseline code has its bytecode too, and that may have outlasted the code.
  bool name_by_bytecode(Frame& frame, const FrameSlots& slots) {
    if (!is_object(slots.bytecode) || !code_.is_in_code_page(frame.pc)) return false;
    if (KnownCode::Entry* entry = code_.bytecode(slots.bytecode, slots))
      frame.managed = code_.frame_at(*entry, std::nullopt);
    return frame.managed != 0;
  }

  /// False if no code of the heap is known to have been there.
  bool name_machine_code(const SampledFrame& at, const FrameSlots& slots) {
    Frame& frame = at.frame();
    KnownCode::Entry* entry = code_.machine_code_at(frame.address(), slots);
    if (entry == nullptr) return name_by_bytecode(frame, slots);
    Code& code = entry->code;
    const uint64_t offset = frame.address() - code.range.start;
    switch (code.kind) {
      case Code::Kind::kOptimized: frame.managed = code_.frame_at(*entry, static_cast<int32_t>(offset)); break;
      case Code::Kind::kBaseline:
        if (slots.bytecode != code.data && is_object(slots.bytecode)) return name_by_bytecode(frame, slots);
        if (KnownCode::Entry* bytecode = code_.bytecode(code.data, with_closure(slots, at)))
          frame.managed = code_.frame_at(*bytecode, code.bytecode_offset_at(offset));
        break;
      case Code::Kind::kRegExp: frame.managed = regexp_frame(*entry, at); break;
      // With --interpreted-frames-native-stack, each function has a copy of the interpreter's entry.
      default: name_interpreted(at, slots);
    }
    return true;
  }

  struct Search {
    Nanoseconds next = 0;
    Nanoseconds pause = 0;
  };

  RemoteMemory& memory_;
  ManagedFrames& names_;
  const Architecture& architecture_;
  V8Registers registers_;
  Nanoseconds epoch_ = 0;
  Objects objects_;
  Builtins builtins_;
  Collections collections_{objects_};
  Functions functions_{objects_, names_};
  CodeReader reader_{objects_, functions_, names_};
  KnownCode code_{objects_, functions_, reader_, collections_};
  FrameSteps steps_{architecture_, builtins_, code_};
  BoundedCache<uint64_t, Search> searches_{1024};
};

}  // namespace

std::unique_ptr<RuntimeReader> make_v8_reader(const ReaderInputs& inputs, const Layout& layout,
                                              Builtins::Source builtins) {
  return std::make_unique<V8Reader>(inputs, layout, std::move(builtins));
}

ReaderOpening open_v8_reader(const ReaderInputs& inputs) {
  // V8 maps a part of its file a second time. The loader's mapping starts earlier in the file.
  std::vector<Mapping> mappings(inputs.mappings.begin(), inputs.mappings.end());
  std::ranges::sort(mappings, {}, [](const Mapping& mapping) { return mapping.to_elf(mapping.range.start); });
  ReaderOpening opening;
  std::set<const ElfFile*> seen;
  for (const Mapping& mapping : mappings) {
    if (!seen.insert(mapping.elf()).second) continue;
    const Build build = build_in(*mapping.elf());
    // Such a program has no V8 until the loader has mapped its library.
    if (build.version.empty() && !library_needed_by(*mapping.elf()).empty()) continue;
    opening = {nullptr, build.version, build.refusal};
    if (build.layout)
      opening.reader =
          make_v8_reader(inputs, *build.layout, builtins_in_file(mapping, build.builtin_names, inputs.memory));
    if (!build.version.empty()) break;
  }
  return opening;
}

}  // namespace prof::node
