#include "core/process/thread_capture.h"

#include <fmt/format.h>

#include "core/base/text.h"
#include "core/process/procfs.h"

namespace prof {
namespace {

Bytes bytes_of(const std::vector<uint64_t>& words) {
  return {reinterpret_cast<const uint8_t*>(words.data()), words.size() * sizeof(uint64_t)};
}

}  // namespace

void ThreadCapture::read_stack(int32_t tid, uint64_t stack_pointer, size_t limit) {
  room_.resize(limit);
  stack_size_ = read_process_memory(tid, {stack_pointer}, room_);
}

SampleEvent ThreadCapture::as_sample(int32_t pid, int32_t tid) const {
  return {.pid = pid,
          .tid = tid,
          .abi = abi,
          .stack_is_full = stack_size_ == room_.size(),
          .has_only_sp_and_pc = has_only_sp_and_pc,
          .registers = bytes_of(registers),
          .stack = Bytes(room_).first(stack_size_),
          .callers = bytes_of(callers),
          .callers_end = callers_end};
}

bool capture_blocked(int32_t pid, int32_t tid, size_t stack_limit, ThreadCapture& capture) {
  // The call's number and arguments, if it is in one; then the stack pointer and the pc. Otherwise "running".
  const auto position = [&] { return read_file(fmt::format("/proc/{}/task/{}/syscall", pid, tid)).value_or(""); };
  const auto turns = [&] { return read_file(fmt::format("/proc/{}/task/{}/schedstat", pid, tid)); };
  const auto turns_before = turns();
  const std::string before = position();
  std::vector<uint64_t> words;
  for (std::string_view rest = trimmed(before), word; !(word = take_word(rest)).empty();) {
    if (word.starts_with("0x")) words.push_back(parse_integer<uint64_t>(word.substr(2), 16).value_or(0));
  }
  if (words.size() < 2 || words.back() == 0) return false;
  capture.abi = SampleEvent::Abi::k64Bit;
  capture.has_only_sp_and_pc = true;
  capture.registers.assign(words.end() - 2, words.end());
  capture.callers.clear();
  capture.read_stack(tid, capture.registers.front(), stack_limit);
  return position() == before && turns() == turns_before;  // It has not run meanwhile.
}

}  // namespace prof
