#include "tests/fuzz/v8_target.h"

#include <elf.h>

#include "jit/runtimes/node/frames.h"
#include "jit/runtimes/node/v8_reader.h"

namespace prof::test {
namespace {

/// Each three bytes of the input become one word, which is likely to be a pointer, a map or a small integer. Before
/// them lie a map for each type, and an isolate with its builtins.
class MadeUpV8 {
 public:
  static constexpr uint64_t kIsolate = 1 << 20;
  static constexpr uint64_t kMaps = kIsolate + (128 << 10);
  static constexpr uint64_t kHeap = kIsolate + node::kHeapPageSize;
  static constexpr uint64_t kBuiltins = uint64_t{1} << 32;
  static constexpr uint64_t kBuiltinSize = 64;
  static constexpr uint64_t kBuiltinCount = 1024;

  explicit MadeUpV8(Bytes cells) : words_((kHeap - kIsolate) / node::kWord) {
    constexpr uint64_t kFirstEntry = 8;
    words_[1] = kIsolate;
    for (uint64_t index = 0; index < kBuiltinCount; ++index) {
      words_[kFirstEntry + index] = kBuiltins + index * kBuiltinSize;
      words_[kFirstEntry + kBuiltinCount + index] = kHeap + node::kObjectTag;
    }
    for (uint64_t type = 0; type < kTypes; ++type) words_[(kMaps - kIsolate) / node::kWord + 2 * type + 1] = type << 32;
    for (ByteReader reader(cells); reader.remaining() > 0;) words_.push_back(take_word(reader));
  }

  static uint64_t take_word(ByteReader& reader) {
    const uint8_t kind = reader.u8();
    const uint64_t value = reader.u16();
    switch (kind % 8) {
      case 0: return kHeap + value % kReach * node::kWord + node::kObjectTag;
      case 1: return kHeap + value % kReach * node::kWord;
      case 2: return kMaps + kTypesInUse.at(value % kTypesInUse.size()) * 2 * node::kWord + node::kObjectTag;
      case 3: return static_cast<uint64_t>(int64_t{static_cast<int16_t>(value)}) << 32;
      case 4: return kBuiltins + value;
      case 5: return value << 32 | kind >> 3;
      case 6: return value * 0x0001'0001'0001'0001;
      default: return value << (kind >> 2);
    }
  }

  void set(uint64_t index, uint64_t word) {
    words_[words_.size() - 1 - index % std::min(words_.size(), kReach)] = word;
  }
  void end() { words_.clear(); }
  Bytes from(uint64_t address) const {
    if (address >= kMaps + kTypes * 2 * node::kWord && address < kHeap) return {};
    return slice({reinterpret_cast<const uint8_t*>(words_.data()), words_.size() * node::kWord}, address - kIsolate);
  }

 private:
  static constexpr uint64_t kTypes = 256;
  /// Strings of each form, and then those of the layout.
  static constexpr std::array<uint64_t, 17> kTypesInUse{0,   1,   3,   5,   8,   10,  128, 129, 130,
                                                        131, 132, 133, 134, 135, 136, 137, 160};
  static constexpr uint64_t kReach = 128;

  std::vector<uint64_t> words_;
};

node::Layout made_up_v8_layout(bool is_old, Bytes bytecode_sizes) {
  node::Layout layout{is_old ? *node::facts_of(10, 2) : *node::facts_of(14, 6)};
  layout.types = {128, 129, 130, 131, 160, is_old ? 129U : 132U, 133, 134, 135, 136, 137};
  layout.has_maglev_without_positions = !is_old;
  layout.baseline_kind = 11;
  layout.code_header_size = layout.bytecode_header_size = 64;
  layout.closure_shared = 24;
  layout.shared_name = 16;
  layout.shared_script = 32;
  layout.shared_flags = 48;
  layout.scope_first_local = is_old ? 3 : 5;
  layout.bytecode_sizes = bytecode_sizes;
  return layout;
}

std::vector<std::string_view> made_up_builtins(size_t count) {
  std::vector<std::string_view> names(count / 2, "InterpreterEntryTrampoline");
  names.resize(count, "AddHandler");
  return names;
}

}  // namespace

void v8_heap(Bytes input) {
  constexpr size_t kPlanSize = 96;
  constexpr int kRounds = 4;
  ByteReader plan(slice(input, 0, kPlanSize));
  const uint8_t choices = plan.u8();
  MadeUpV8 v8(slice(input, kPlanSize));
  const auto read = [&](ProcessAddress address, std::span<uint8_t> out) {
    const Bytes part = slice(v8.from(address.value), 0, out.size());
    std::ranges::fill(std::ranges::copy(part, out.begin()).out, out.end(), 0);
    return part.empty() ? 0 : out.size();
  };
  RemoteMemory memory(read, {MadeUpV8::kIsolate});
  ManagedFrames names;
  const Architecture& architecture = *architecture_for((choices & 1) != 0 ? EM_AARCH64 : EM_X86_64);
  const auto reader =
      node::make_v8_reader({{}, architecture, memory, names}, made_up_v8_layout((choices & 2) != 0, input),
                           {made_up_builtins, std::identity{}});
  const node::V8Registers roles = node::registers_on(architecture);
  const AddressSpace space;
  RuleSet rules(architecture);

  for (int round = 0; round < kRounds; ++round) {
    const Bytes live = v8.from(MadeUpV8::kHeap);
    const std::vector<uint8_t> snapshot(live.begin(), live.end());
    const StackMemory stack({MadeUpV8::kHeap}, snapshot, false);
    const Nanoseconds time = now();
    std::array<Frame, 2> frames;
    for (Frame& frame : frames) {
      frame = {.pc = {MadeUpV8::take_word(plan)}, .sp = MadeUpV8::kHeap, .is_return_address = &frame != frames.data()};
      frame.rule = rules.frame_pointer();
      frame.fp = MadeUpV8::kHeap + plan.u8() / 2 * node::kWord;
    }
    Registers registers;
    registers.set(roles.root, MadeUpV8::kIsolate + roles.root_bias);
    registers.set(roles.bytecode, MadeUpV8::take_word(plan));
    registers.set(roles.bytecode_offset, plan.u8());
    registers.set(architecture.program_counter, frames[0].pc.value);
    registers.set(architecture.stack_pointer, frames[0].sp);
    registers.set(architecture.frame_pointer, frames[0].fp);

    const uint16_t changed = plan.u16();
    v8.set(changed, MadeUpV8::take_word(plan));
    if (round == kRounds - 1 && (choices & 4) != 0) v8.end();
    Cursor cursor(architecture, space, registers, stack);
    reader->site_of({cursor, {}, false, registers, stack, time}, rules);
    reader->name(frames, registers, stack, time);
    for (const Frame& frame : frames) names.describe(frame.managed);
  }
}

}  // namespace prof::test
