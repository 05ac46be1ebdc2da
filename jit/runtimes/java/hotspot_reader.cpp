#include "jit/runtimes/java/hotspot_reader.h"

#include <fmt/format.h>

#include "core/binary/symbol_table.h"
#include "jit/runtimes/java/thread_names.h"
#include "jit/runtimes/java/walk/step_finder.h"
#include "jit/runtimes/runtime.h"

namespace prof::java {
namespace {

absl::flat_hash_map<std::string, ElfAddress> table_variables(const ElfFile& library) {
  absl::flat_hash_map<std::string, ElfAddress> variables;
  for_each_variable(library, [&](const Symbol& symbol) {
    if (symbol.name.starts_with("gHotSpotVM")) variables[std::string(symbol.name)] = symbol.range.start;
  });
  return variables;
}

class HotSpotReader final : public RuntimeReader {
 public:
  HotSpotReader(const Layout& layout, const VmStructs& structs, const ReaderInputs& inputs)
      : jvm_(layout, structs, inputs), threads_(structs, layout.version, inputs.memory, jvm_.heap) {}

  std::optional<Site> site_of(const Position& position, RuleSet& rules) override {
    catch_up(position.time);
    const std::optional<StepFinder::Result> found = StepFinder(jvm_, position).find();
    if (!found) return std::nullopt;
    const Site::Arrival arrival = found->is_called ? Site::Arrival::kCall : Site::Arrival::kUnknown;
    if (!found->step) return Site{rules.none(), arrival};
    const Rule*& rule = rules_[*found->step];
    if (rule == nullptr) rule = rules.intern(found->step->as_rule(jvm_.architecture));
    return Site{rule, arrival};
  }

  void name(std::span<Frame> frames, const Registers& sampled, const StackMemory& stack, Nanoseconds time) override {
    for (Frame& frame : frames) {
      if (!frame.is_generated()) continue;
      frame.is_interpreted = jvm_.interpreter.contains(frame.pc.value);
      frame.managed = frame.is_interpreted
                          ? interpreted(frame, &frame == frames.data() ? &sampled : nullptr, stack, time)
                          : compiled(frame, stack, time);
    }
  }

  std::string_view name_of_thread(int32_t own_tid, std::string_view kernels_name, Nanoseconds time) override {
    return threads_.name_of(own_tid, kernels_name, time);
  }

 private:
  void catch_up(Nanoseconds time) {
    if (time <= checked_) return;
    jvm_.memory.catch_up(time);
    jvm_.code.catch_up();
    checked_ = jvm_.memory.epoch();
    if (!has_whole_interpreter_) has_whole_interpreter_ = jvm_.interpreter.catch_up();
  }

  /// `registers` is null unless the frame is the leaf, whose slots may be stale or not filled yet.
  uint32_t interpreted(const Frame& frame, const Registers* registers, const StackMemory& stack, Nanoseconds time) {
    using Phase = Interpreter::Phase;
    const InterpreterFrame& slots = jvm_.layout.frame;
    const auto slot = [&](int32_t offset) { return stack.read(plus(frame.fp, offset)).value_or(0); };
    const auto held = [&](Register reg) { return registers == nullptr ? 0 : registers->get(reg).value_or(0); };
    const Phase phase = frame.is_return_address ? Phase::kRunning : jvm_.interpreter.phase_at(frame.pc.value);
    if (phase == Phase::kLeaving || frame.rule->kind == Rule::Kind::kNone) return interpreter_;
    const bool is_running = phase == Phase::kRunning;
    const Method* method =
        jvm_.methods.at(is_running ? slot(InterpreterFrame::kMethod) : held(slots.method_register), time);
    const uint32_t unknown = frame.is_return_address ? 0 : interpreter_;
    if (method == nullptr) return unknown;
    ProcessAddress bytecode = is_running ? ProcessAddress{held(slots.bytecode_register)} : method->bytecodes.start;
    if (!method->bytecodes.contains(bytecode)) bytecode = {slot(slots.bytecode_pointer)};
    if (!method->is_native && !method->bytecodes.contains(bytecode)) return unknown;
    return jvm_.names.frame(std::array{method->place_at(static_cast<int64_t>(bytecode - method->bytecodes.start))});
  }

  uint32_t compiled(const Frame& frame, const StackMemory& stack, Nanoseconds time) {
    Blob* blob = jvm_.code.blob_at(frame.pc.value, time);
    if (blob == nullptr) return 0;
    uint64_t pc = frame.pc.value;
    if (blob->is_deopt_handler(pc)) pc = stack.read(frame.sp + blob->original_pc_slot).value_or(0);
    if (blob->is_method() && pc < blob->frame_complete) return blob->entry_frame;
    Blob::Safepoint* safepoint = blob->safepoint_from(pc);
    return safepoint == nullptr ? blob->frame : jvm_.code.frame_at(*blob, *safepoint, time);
  }

  Jvm jvm_;
  ThreadNames threads_;
  absl::flat_hash_map<Step, const Rule*> rules_;
  Nanoseconds checked_ = INT64_MIN;
  bool has_whole_interpreter_ = false;
  /// For the few instructions that run between two methods.
  const uint32_t interpreter_ =
      jvm_.names.frame(std::array{ManagedFrames::Place{jvm_.names.function(kRuntime, "Interpreter", "")}});
};

}  // namespace

ReaderOpening open_reader_with(const VmStructs& structs, const ReaderInputs& inputs) {
  const int version = version_of(structs, inputs.memory);
  if (version == 0) return {};
  ReaderOpening opening{.version = fmt::format("HotSpot {}", version)};
  FieldPicker pick(structs);
  const Layout layout(pick, version, inputs.architecture);
  if (version < kOldestVersion || version > kNewestVersion) {
    opening.refusal =
        fmt::format("it is HotSpot {}, and this prof knows {} to {}", version, kOldestVersion, kNewestVersion);
  } else if (layout.call_stub_return && layout.call_stub_return.read(inputs.memory) == 0) {
    return opening;
  } else if (!pick.missing().empty()) {
    opening.refusal = fmt::format("its tables do not describe {}", pick.missing());
  } else {
    opening.reader = std::make_unique<HotSpotReader>(layout, structs, inputs);
  }
  return opening;
}

ReaderOpening open_reader(const ReaderInputs& inputs) {
  const Mapping& library = inputs.mappings.front();
  const auto variables = table_variables(*library.elf());
  if (!variables.contains("gHotSpotVMStructs")) return {.refusal = "it is not HotSpot, or does not describe itself"};
  const auto address_of = [&](std::string_view name) {
    const auto found = variables.find(std::string(name));
    return found == variables.end() ? 0 : library.to_process(found->second).value;
  };
  return open_reader_with(VmStructs::read(inputs.memory, address_of), inputs);
}

}  // namespace prof::java
