// Finds the way from one of the JVM's frames to its caller.
#pragma once

#include "core/unwind/runtime_frames.h"
#include "jit/runtimes/java/jvm.h"
#include "jit/runtimes/java/walk/step.h"

namespace prof::java {

/// At a safepoint the JVM's tables are exact. Anywhere else a step is only proposed, and is taken if it leads to a
/// place that the JVM knows as a call. It is good for one frame.
class StepFinder {
 public:
  struct Result {
    std::optional<Step> step;  ///< Empty if the walk must end here.
    bool is_called = true;     ///< Whether a call can have left the pc, if it is a return address.
  };

  StepFinder(Jvm& jvm, const RuntimeFrames::Position& position) : jvm_(jvm), position_(position) {}

  /// Empty if the instructions have to tell.
  std::optional<Result> find();

 private:
  Result in_interpreter();
  std::optional<Result> in_method(Blob& blob);
  std::optional<Result> in_stub(const Blob& blob);

  /// For an interpreted frame whose frame pointer is its own.
  std::optional<Step> out_of_interpreted_frame(uint64_t fp) const;
  /// For code that has no frame, and may have moved the stack pointer and the return address.
  std::optional<Step> between_frames(Register sender, Register link);
  std::optional<uint64_t> frame_pointer_of_native_call();

  std::optional<Step> first_confirmed(std::initializer_list<Step> steps);
  bool is_call_site(uint64_t pc, uint64_t sp, std::optional<uint64_t> fp);
  bool follows_call_instruction(uint64_t address);
  /// Whether the frame that `address` returns to needs only its frame pointer.
  bool is_walked_by_record(uint64_t address) const {
    return address == jvm_.call_stub_return || jvm_.interpreter.contains(address);
  }
  /// As a CodeReader.
  Bytes code_at(uint64_t address);

  Jvm& jvm_;
  const RuntimeFrames::Position& position_;
  const Architecture& architecture_ = jvm_.architecture;
  Cursor& cursor_ = position_.cursor;
  const uint64_t pc_ = cursor_.pc().value;
  std::array<uint8_t, 16> window_{};
};

}  // namespace prof::java
