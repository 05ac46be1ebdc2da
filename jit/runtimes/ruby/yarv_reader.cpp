#include "jit/runtimes/ruby/yarv_reader.h"

#include "core/base/bounded_cache.h"
#include "jit/reading/interpreter_file.h"
#include "jit/reading/interpreter_reader.h"
#include "jit/runtimes/ruby/objects.h"
#include "jit/runtimes/runtime.h"

namespace prof::ruby {
namespace {

class YarvReader final : public InterpreterReader {
 public:
  YarvReader(const Layout& layout, const Mapping& mapping, const ReaderInputs& inputs)
      : InterpreterReader(layout.recipe, inputs.memory),
        architecture_(inputs.architecture),
        layout_(layout),
        mapping_(mapping),
        loop_(layout.loop ? WholeFunction(mapping, *layout.loop) : WholeFunction()),
        names_(inputs.names),
        objects_(layout_, inputs.memory) {}

  std::optional<Site> site_of(const Position& position, RuleSet& rules) override;

 private:
  struct Sequence {
    uint32_t function = 0;
    Lines lines;
  };

  void read(const Row& thread, std::span<const Row> frames, const Instant& instant, const Walk& walk,
            Script& script) override;
  LoopFrame loop_of(const Frame& frame) const override;

  Sequence read_sequence(const Row& row, Nanoseconds time);
  void find_loop(const Walk& walk);

  const Architecture& architecture_;
  Layout layout_;
  Mapping mapping_;
  WholeFunction loop_;
  WholeFunction core_;
  ManagedFrames& names_;
  Objects objects_;
  BoundedCache<std::array<uint64_t, 5>, Sequence> sequences_{1 << 16};
  BoundedCache<Value, Value> methods_{1 << 16};  ///< Their sequences.
};

LoopFrame YarvReader::loop_of(const Frame& frame) const {
  if (frame.is_generated()) return {LoopPart::kStandIn};
  if (core_.contains(frame.address())) return {LoopPart::kCore, core_.start()};
  return loop_.contains(frame.address()) ? LoopFrame{LoopPart::kLoop, loop_.start()} : LoopFrame{};
}

// On x86-64 all of YJIT's code runs in one frame, which is three saved registers and has no frame pointer. It may push
// more around a call, and only the interpreter calls it.
std::optional<Site> YarvReader::site_of(const Position& position, RuleSet& rules) {
  constexpr int32_t kSaved = 24;
  constexpr int32_t kMostPushed = 128;
  if (architecture_.has_link_register() || mapping_.range.contains(position.cursor.pc())) return std::nullopt;
  for (int32_t slot = kSaved; slot <= kMostPushed; slot += position.is_return_address ? 16 : 8) {
    if (!mapping_.range.contains({position.stack.read(plus(position.cursor.sp(), slot)).value_or(0)})) continue;
    return Site{rules.intern({.origin = Rule::Origin::kInstructions,
                              .cfa_register = architecture_.stack_pointer,
                              .cfa_offset = slot + 8,
                              .registers = {{architecture_.return_address, RegisterRule::Kind::kAtCfa, -8}}})};
  }
  return std::nullopt;
}

// An instruction is the address of its handler, so any of them shows where the core is.
YarvReader::Sequence YarvReader::read_sequence(const Row& row, Nanoseconds time) {
  RemoteMemory& memory = memory_since(time);
  const std::optional<std::string> label = objects_.text(row[kLabel]);
  const std::optional<std::string> path = objects_.path(row[kPath]);
  Lines lines = objects_.lines(row[kBody]);
  std::string qualifier;
  for (const Value method : {row[kMethod], row[kMovedMethod]}) {
    if (!objects_.is_method_of(method, row[kSequence])) continue;
    methods_[method] = row[kSequence];
    qualifier = objects_.qualifier(method, row[kSelf]);
  }
  const ProcessAddress handler{memory.word(row[kInstructions])};
  memory.forget(row[kSequence], 24);
  memory.forget(row[kBody], kLabelOfBody + sizeof(Value));
  if (!label || !path || !objects_.is_sequence(row[kSequence]) || memory.word(row[kSequence] + 16) != row[kBody] ||
      memory.word(row[kBody] + kInstructionsOfBody) != row[kInstructions] ||
      memory.word(row[kBody] + kPathOfBody) != row[kPath] || memory.word(row[kBody] + kLabelOfBody) != row[kLabel])
    return {};
  if (core_.is_empty() && mapping_.range.contains(handler)) core_ = WholeFunction::around(mapping_, handler);
  return {names_.function(kRuntime, qualifier + *label, *path), std::move(lines)};
}

// Nothing else calls the core.
void YarvReader::find_loop(const Walk& walk) {
  for (size_t index = 1; index < walk.frames.size() && loop_.is_empty(); ++index) {
    if (core_.contains(walk.frames[index - 1].address()) && mapping_.range.contains(walk.frames[index].address()))
      loop_ = WholeFunction::around(mapping_, walk.frames[index].address());
  }
}

// The methods that are written in C have native frames already.
void YarvReader::read(const Row& /*thread*/, std::span<const Row> frames, const Instant& instant, const Walk& walk,
                      Script& script) {
  constexpr uint64_t kEntersLoop = 0x20;
  constexpr uint64_t kIsOfC = 0x80;
  constexpr uint64_t kKindMask = 0x7fff0001;
  constexpr uint64_t kDummy = 0x79990001;
  const uint64_t yjits_frame = architecture_.has_link_register() ? 19 : 13;  // The register that has it.
  for (const Row& row : frames) {
    if ((row[kFlags] & kIsOfC) != 0 || (row[kFlags] & kKindMask) == kDummy || row[kSequence] == 0) continue;
    // YJIT makes a frame the innermost before it has filled that in, and stores a pc only before a call.
    const bool is_in_jit = &row == frames.data() && walk.frames.front().is_generated();
    if (is_in_jit && frames.size() > 1 && instant.sampled.get(yjits_frame) == frames[1][kFrame]) continue;
    if (const Value* own = is_in_jit ? methods_.find(row[kMethod]) : nullptr; own != nullptr && *own != row[kSequence])
      continue;
    const Sequence& sequence = sequences_.get({row[kSequence], row[kBody], row[kInstructions], row[kPath], row[kLabel]},
                                              [&] { return read_sequence(row, instant.time); });
    const uint64_t place = std::max<uint64_t>((row[kPc] - row[kInstructions]) / sizeof(Value), 1) - 1;
    const auto after =
        std::ranges::upper_bound(sequence.lines, place, {}, [](const auto& each) { return uint64_t{each.first}; });
    const uint32_t line = is_in_jit || after == sequence.lines.begin() ? 0 : std::prev(after)->second;
    script.frames.push_back(
        {names_.frame(std::array{ManagedFrames::Place{sequence.function, line}}), (row[kFlags] & kEntersLoop) != 0});
  }
  find_loop(walk);
}

}  // namespace

std::unique_ptr<RuntimeReader> make_yarv_reader(const Layout& layout, const Mapping& mapping,
                                                const ReaderInputs& inputs) {
  return std::make_unique<YarvReader>(layout, mapping, inputs);
}

ReaderOpening open_yarv_reader(const ReaderInputs& inputs) {
  for (const Mapping& mapping : inputs.mappings) {
    const Build build = identify(mapping);
    if (build.layout) return {make_yarv_reader(*build.layout, mapping, inputs), build.version};
    if (!build.version.empty()) return {nullptr, build.version, build.refusal};
  }
  return {};
}

}  // namespace prof::ruby
