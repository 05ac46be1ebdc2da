#include "jit/runtimes/java/walk/step_finder.h"

#include "jit/runtimes/java/walk/adapter_step.h"

namespace prof::java {
namespace {

/// A method has at most 65,535 locals, and as many places on its expression stack.
constexpr uint64_t kLargestInterpretedFrame = 1 << 20;

}  // namespace

bool StepFinder::follows_call_instruction(uint64_t address) {
  std::array<uint8_t, kLongestCall> before{};
  if (!jvm_.memory.read(address - before.size(), before)) return jvm_.memory.is_gone();
  return architecture_.call_ending(before, address).has_value();
}

Bytes StepFinder::code_at(uint64_t address) { return jvm_.memory.read(address, window_) ? Bytes(window_) : Bytes{}; }

// What lies beyond the snapshot cannot speak against it.
bool StepFinder::is_call_site(uint64_t pc, uint64_t sp, std::optional<uint64_t> fp) {
  const bool has_frame_pointer = fp && *fp % sizeof(uint64_t) == 0 && *fp - sp <= kLargestInterpretedFrame;
  if (pc == jvm_.call_stub_return) return has_frame_pointer;
  if (jvm_.interpreter.contains(pc)) {
    if (!has_frame_pointer) return false;
    const std::optional<uint64_t> method = position_.stack.read(plus(*fp, InterpreterFrame::kMethod));
    return !method || jvm_.methods.now_at(*method, position_.time) != nullptr || jvm_.memory.is_gone();
  }
  Blob* caller = jvm_.code.blob_at(pc, position_.time);
  if (caller == nullptr || sp % 16 != 0) return false;
  // The stubs that call Java methods are those for continuations and for foreign code.
  if (caller->kind != Blob::Kind::kCompiled) return true;
  if (!caller->has_safepoint_at(pc) && !caller->is_deopt_handler(pc)) return false;
  const std::optional<uint64_t> word = position_.stack.read(plus(sp, caller->frame_size - 8));
  const uint64_t next = word.value_or(0) & cursor_.address_mask();
  return !word || jvm_.interpreter.contains(next) || jvm_.code.blob_at(next, position_.time) != nullptr;
}

std::optional<Step> StepFinder::first_confirmed(std::initializer_list<Step> steps) {
  Registers registers = position_.callees.empty() ? position_.sampled : Registers{};
  registers.set(architecture_.stack_pointer, cursor_.sp());
  registers.set(architecture_.frame_pointer, cursor_.fp());
  for (const Step& step : steps) {
    const std::optional<uint64_t> pc = step.pc.value(registers, position_.stack);
    const std::optional<uint64_t> sp = step.sp.value(registers, position_.stack);
    if (pc && sp && *sp - cursor_.sp() <= kLargestInterpretedFrame &&
        is_call_site(*pc & cursor_.address_mask(), *sp, step.fp.value(registers, position_.stack))) {
      return step;
    }
  }
  return std::nullopt;
}

// The interpreter takes room for arguments and locals from under its caller, and notes where that one's frame began.
// Only compiled code needs to know: on arm64 an interpreted caller's stack pointer may even be below its callee's.
std::optional<Step> StepFinder::out_of_interpreted_frame(uint64_t fp) const {
  if (fp % sizeof(uint64_t) != 0 || fp - cursor_.sp() > kLargestInterpretedFrame) return std::nullopt;
  const uint64_t caller = cursor_.code_address_at(fp + 8).value;
  if (caller == 0 || is_walked_by_record(caller)) return Step::by_record(architecture_);
  const uint64_t height = position_.stack.read(plus(fp, InterpreterFrame::kSenderSp)).value_or(0) - fp;
  if (height < 16 || height > kLargestInterpretedFrame || height % sizeof(uint64_t) != 0) return std::nullopt;
  return Step::by_record(architecture_, static_cast<int32_t>(height));
}

std::optional<Step> StepFinder::between_frames(Register sender, Register link) {
  const Register top = architecture_.stack_pointer;
  const Operand fp{architecture_.frame_pointer};
  const Operand on_top = architecture_.has_link_register() ? Operand{link} : Operand{top, 0, true};
  const Operand under_fp = architecture_.has_link_register() ? Operand{link} : Operand{top, 8, true};
  for (const Operand& pc : {on_top, Operand{link}, under_fp}) {
    const uint64_t caller = pc.value(position_.sampled, position_.stack).value_or(0) & cursor_.address_mask();
    if (const auto step = first_confirmed({{pc, {is_walked_by_record(caller) ? top : sender}, fp}})) return step;
  }
  return std::nullopt;
}

// A sleeping thread shows no frame pointer, and the native code that it is in may never have saved it.
std::optional<uint64_t> StepFinder::frame_pointer_of_native_call() {
  constexpr uint64_t kReach = 2 << 10;
  const uint64_t lowest = plus(cursor_.sp(), -jvm_.layout.frame.bytecode_pointer);
  for (uint64_t fp = lowest; fp - lowest < kReach; fp += sizeof(uint64_t)) {
    const uint64_t caller = cursor_.code_address_at(fp + 8).value;
    const std::optional<Step> step = caller == 0 ? std::nullopt : out_of_interpreted_frame(fp);
    if (!step || !is_call_site(caller, plus(fp, step->sp.offset), position_.stack.read(fp))) continue;
    const Method* method =
        jvm_.methods.at(position_.stack.read(plus(fp, InterpreterFrame::kMethod)).value_or(0), position_.time);
    if (method != nullptr && method->is_native) return fp;
  }
  return std::nullopt;
}

StepFinder::Result StepFinder::in_interpreter() {
  using Phase = Interpreter::Phase;
  const InterpreterFrame& frame = jvm_.layout.frame;
  if (position_.is_return_address) {
    if (!cursor_.fp()) {
      if (const std::optional<uint64_t> fp = frame_pointer_of_native_call()) cursor_.move_to(pc_, cursor_.sp(), *fp);
    }
    // The entries of some intrinsics make calls with no frame.
    if (!cursor_.fp() ||
        (!position_.callees.back().is_return_address && jvm_.interpreter.phase_at(pc_) == Phase::kEntering))
      return {};
    return {out_of_interpreted_frame(cursor_.fp().value_or(0))};
  }
  const Phase phase = jvm_.interpreter.phase_at(pc_);
  if (phase == Phase::kEntering) return {between_frames(frame.sender_register, frame.popped_return)};
  if (phase == Phase::kLeaving) return {between_frames(frame.sender_at_exit, frame.return_at_exit)};
  std::optional<Step> step = out_of_interpreted_frame(cursor_.fp().value_or(0));
  if (phase == Phase::kRunning) return {step};
  Step by_register = Step::by_record(architecture_);
  by_register.sp = {frame.sender_register};
  return {first_confirmed({by_register, step.value_or(by_register)})};
}

std::optional<StepFinder::Result> StepFinder::in_method(Blob& blob) {
  const Step full = Step::by_shape(architecture_, {blob.frame_size});
  const Step frameless = Step::by_shape(architecture_, FrameShape::none(architecture_));
  if (position_.is_return_address) {
    if (blob.has_safepoint_at(pc_) || blob.is_deopt_handler(pc_)) return Result{full};
    if (!follows_call_instruction(pc_)) return Result{.is_called = false};
  } else if (pc_ <= blob.verified_entry || blob.frame_size < 16) {
    return Result{first_confirmed({frameless})};
  }
  const auto [shape, is_new] = blob.shapes.try_emplace(pc_);
  if (is_new) {
    shape->second = shape_at(architecture_, std::bind_front(&StepFinder::code_at, this),
                             {pc_, blob.frame_size, blob.frame_complete});
  }
  const Step step = Step::by_shape(architecture_, shape->second);
  if (step.pc.is_loaded && !position_.stack.read(plus(cursor_.sp(), step.pc.offset))) return Result{step};
  if (const std::optional<Step> confirmed = first_confirmed({step})) return Result{confirmed};
  return std::nullopt;
}

std::optional<StepFinder::Result> StepFinder::in_stub(const Blob& blob) {
  const InterpreterFrame& frame = jvm_.layout.frame;
  if (blob.kind == Blob::Kind::kBarrier) return Result{};
  if (position_.is_return_address) {
    if (pc_ == jvm_.call_stub_return) return Result{Step::by_record(architecture_)};
    const auto step =
        blob.frame_size == 0 ? std::nullopt : first_confirmed({Step::by_shape(architecture_, {blob.frame_size})});
    return step ? std::optional(Result{step}) : std::nullopt;
  }
  if (blob.kind == Blob::Kind::kHandleEntry) return Result{between_frames(frame.sender_register, frame.popped_return)};
  if (blob.kind == Blob::Kind::kAdapter) {
    std::optional<Step> step = step_out_of_adapter(architecture_, std::bind_front(&StepFinder::code_at, this), pc_,
                                                   blob.range, frame.sender_register);
    if (!step) return Result{};
    if (is_walked_by_record(step->pc.value(position_.sampled, position_.stack).value_or(0) & cursor_.address_mask()))
      step->sp = {architecture_.stack_pointer};
    return Result{first_confirmed({*step})};
  }
  if (blob.kind != Blob::Kind::kDispatch) return std::nullopt;
  return Result{first_confirmed({Step::by_shape(architecture_, FrameShape::none(architecture_))})};
}

std::optional<StepFinder::Result> StepFinder::find() {
  if (jvm_.interpreter.contains(pc_)) return in_interpreter();
  Blob* blob = jvm_.code.blob_at(pc_, position_.time);
  if (blob == nullptr) return std::nullopt;
  return blob->is_method() ? in_method(*blob) : in_stub(*blob);
}

}  // namespace prof::java
