#include "tests/fuzz/interpreters_target.h"

#include "jit/runtimes/php/zend_reader.h"
#include "jit/runtimes/python/cpython_reader.h"
#include "jit/runtimes/ruby/yarv_reader.h"

namespace prof::test {
namespace {

/// Each two bytes of the input become one word, which is likely to be a pointer, a type or a small number. Before them
/// lie Python's types.
class MadeUpObjects {
 public:
  static constexpr uint64_t kTypes = 1 << 20;
  static constexpr uint64_t kCode = 1 << 30;

  explicit MadeUpObjects(Bytes cells) {
    for (const std::string_view name : kTypeNames) {
      const uint64_t type = kTypes + 8 * words_.size();
      words_.resize(words_.size() + kTypeWords, uint64_t{1} << 31 | 0x214);
      words_[(type - kTypes) / 8 + 3] = type + 32;
      words_[(type - kTypes) / 8 + 4] = words_[(type - kTypes) / 8 + 5] = 0;
      std::memcpy(&words_[(type - kTypes) / 8 + 4], name.data(), name.size());
    }
    for (ByteReader reader(cells); reader.remaining() > 0;) words_.push_back(take_word(reader));
  }

  static uint64_t take_word(ByteReader& reader) {
    const uint8_t kind = reader.u8();
    const uint64_t value = reader.u8();
    switch (kind % 8) {
      case 0:
      case 1: return kTypes + 8 * (kTypeNames.size() * kTypeWords + value);
      case 2: return kTypes + 8 * kTypeWords * (value % kTypeNames.size());
      case 3: return value;
      case 4: return value << 8 | kind >> 3;  // Ruby's flags.
      case 5: return kCode + value;
      case 6: return ~value;
      default: return value << (kind >> 2);
    }
  }

  Bytes from(uint64_t address) const {
    return slice({reinterpret_cast<const uint8_t*>(words_.data()), 8 * words_.size()}, address - kTypes);
  }

 private:
  static constexpr uint64_t kTypeWords = 24;
  static constexpr std::array<std::string_view, 7> kTypeNames{"code",  "str", "bytes",   "dict",
                                                              "tuple", "int", "function"};

  std::vector<uint64_t> words_;
};

std::pair<std::unique_ptr<RuntimeReader>, Recipe> made_up_interpreter(uint8_t choice, const ReaderInputs& inputs) {
  const Mapping mapping{.range = {{MadeUpObjects::kCode}, {MadeUpObjects::kCode + 128}}};
  const ElfRange loop{{MadeUpObjects::kCode}, {MadeUpObjects::kCode + 64}};
  const Recipe any{.frame = {.count = kRowWords}};
  if (choice % 12 < 6) {
    python::Layout layout = python::layout_of(9 + choice % 12);
    layout.loop = loop;
    return {python::make_cpython_reader(layout, mapping, inputs), layout.recipe()};
  }
  if (choice % 12 == 6) return {php::make_zend_reader(any, loop, mapping, inputs), any};
  const ProcessAddress object_class{MadeUpObjects::kTypes + 1344};
  return {ruby::make_yarv_reader({294 + choice % 12, any, loop, object_class}, mapping, inputs), any};
}

}  // namespace

void interpreters(Bytes input) {
  constexpr size_t kPlanSize = 128;
  ByteReader plan(slice(input, 0, kPlanSize));
  const MadeUpObjects objects(slice(input, kPlanSize));
  const auto read = [&](ProcessAddress address, std::span<uint8_t> out) {
    const Bytes part = slice(objects.from(address.value), 0, out.size());
    std::ranges::fill(std::ranges::copy(part, out.begin()).out, out.end(), 0);
    return part.empty() ? 0 : out.size();
  };
  RemoteMemory memory(read, {MadeUpObjects::kTypes});
  ManagedFrames names;
  const auto [reader, recipe] = made_up_interpreter(plan.u8(), {{}, host_architecture(), memory, names});

  const Module module;
  const Mapping in_file{.module = &module};
  Walk walk{.end = plan.u8() % 2 == 0 ? WalkEnd::kWhole : WalkEnd::kSnapshotEnded};
  for (uint64_t sp = MadeUpObjects::kTypes + 1344; walk.frames.size() < 4; sp += 64) {
    const uint8_t place = plan.u8();
    walk.frames.push_back(
        {.pc = {MadeUpObjects::kCode + place}, .sp = sp, .mapping = place < 192 ? &in_file : nullptr});
  }
  Registers registers;
  registers.set(15, MadeUpObjects::take_word(plan));
  std::vector<uint64_t> capture(kRowWords);
  for (size_t word = 0; word < 5; ++word) capture[word] = MadeUpObjects::take_word(plan);
  capture[kMarkWord] = recipe.mark;
  while (plan.remaining() > 0) capture.push_back(MadeUpObjects::take_word(plan));

  const StackMemory stack({MadeUpObjects::kTypes}, objects.from(MadeUpObjects::kTypes), false);
  reader->weave({{reinterpret_cast<const uint8_t*>(capture.data()), 8 * capture.size()}, registers, stack, now()},
                walk);
  for (const Frame& frame : walk.frames) names.describe(frame.managed);
  reader->name_of_thread(1, "", now());
}

}  // namespace prof::test
