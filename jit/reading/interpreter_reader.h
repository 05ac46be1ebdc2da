// What the readers of interpreters share: their frames come in a sample's capture, and go between its native ones.
#pragma once

#include "jit/reading/runtime_reader.h"
#include "jit/reading/weaving.h"

namespace prof {

class InterpreterReader : public RuntimeReader {
 public:
  void name(std::span<Frame> /*frames*/, const Registers& /*sampled*/, const StackMemory& /*stack*/,
            Nanoseconds /*time*/) final {}
  bool weave(const Instant& instant, Walk& walk) final;

 protected:
  using Row = std::array<uint64_t, kRowWords>;

  InterpreterReader(const Recipe& recipe, RemoteMemory& memory) : recipe_(recipe), memory_(memory) {}

  /// Fills in `script`, which is empty, from the rows of a capture. There is at least one frame.
  virtual void read(const Row& thread, std::span<const Row> frames, const Instant& instant, const Walk& walk,
                    Script& script) = 0;
  virtual LoopFrame loop_of(const Frame& frame) const = 0;

  /// As it was at the sample or later. To use it is to have met something new.
  RemoteMemory& memory_since(Nanoseconds time);

 private:
  Recipe recipe_;
  RemoteMemory& memory_;
  bool has_read_ = false;
  std::vector<Row> rows_;
  Script script_;
};

/// Makes a RowRecipe. Each of the words is set once, after those that it comes from.
class RowBuilder {
 public:
  /// A word that is never set is 0.
  explicit RowBuilder(RowRecipe& row) : row_(row) {
    std::ranges::fill(row.words, RecipeWord{0, kNoWord, kNoWord, 0, true});
  }

  void load(uint8_t word, uint8_t base, int64_t offset) { set(word, {offset, base, kNoWord}); }
  void load(uint8_t word, ProcessAddress address) { load(word, kNoWord, static_cast<int64_t>(address.value)); }
  void set(uint8_t word, const RecipeWord& recipe) {
    row_.words[word] = recipe;
    row_.count = std::max<uint64_t>(row_.count, word + 1);
  }

 private:
  RowRecipe& row_;
};

}  // namespace prof
