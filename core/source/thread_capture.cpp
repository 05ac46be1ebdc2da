#include "core/source/thread_capture.h"

#include <fmt/format.h>

#include <map>

#include "core/base/text.h"
#include "core/machine/call_registers.h"
#include "core/machine/stopped_registers.h"
#include "core/process/procfs.h"

namespace prof {
namespace {

Bytes bytes_of(const std::vector<uint64_t>& words) {
  return {reinterpret_cast<const uint8_t*>(words.data()), words.size() * sizeof(uint64_t)};
}

}  // namespace

std::optional<uint64_t> ThreadCapture::read_registers(int32_t tid) {
  std::optional<StoppedRegisters> stopped = read_stopped_registers(tid);
  if (!stopped) return std::nullopt;
  is_32_bit = stopped->is_32_bit;
  register_mask = 0;
  registers = std::move(stopped->words);
  return stopped->stack_pointer;
}

void ThreadCapture::read_stack(int32_t tid, uint64_t stack_pointer, size_t limit) {
  room_.resize(limit);
  stack_size_ = read_process_memory(tid, {stack_pointer}, room_);
}

Snapshot ThreadCapture::snapshot() const {
  return {bytes_of(registers),        register_mask, Bytes(room_).first(stack_size_), {}, is_32_bit,
          stack_size_ == room_.size()};
}

SampleEvent ThreadCapture::as_sample(int32_t pid, int32_t tid) const {
  if (callers.empty()) return {.pid = pid, .tid = tid, .user = snapshot()};
  return {.pid = pid, .tid = tid, .user = ForeignWalk{bytes_of(callers), callers_end}};
}

std::optional<Nanoseconds> cpu_of_thread(int32_t pid, int32_t tid) {
  const std::string statistics = read_file(fmt::format("/proc/{}/task/{}/schedstat", pid, tid)).value_or("");
  std::string_view rest = statistics;
  const std::optional<Nanoseconds> cpu = parse_integer<Nanoseconds>(take_word(rest));
  return cpu == 0 ? std::nullopt : cpu;
}

bool capture_blocked(int32_t pid, int32_t tid, size_t stack_limit, ThreadCapture& capture) {
  // The call's number and arguments, if it is in one; then the stack pointer and the pc. Otherwise "running".
  const auto position = [&] { return read_file(fmt::format("/proc/{}/task/{}/syscall", pid, tid)).value_or(""); };
  capture.cpu = cpu_of_thread(pid, tid);
  const std::string before = position();
  std::vector<uint64_t> words;
  for (std::string_view rest = trimmed(before), word; !(word = take_word(rest)).empty();) {
    if (word.starts_with("0x")) words.push_back(parse_integer<uint64_t>(word.substr(2), 16).value_or(0));
  }
  if (words.size() < 2 || words.back() == 0) return false;
  capture.is_32_bit = false;
  std::ranges::rotate(words, words.end() - 2);
  const std::span<const uint8_t> numbers = call_registers();
  std::map<uint8_t, uint64_t> values;
  for (size_t index = 0; index < std::min(words.size(), numbers.size()); ++index) values[numbers[index]] = words[index];
  capture.register_mask = 0;
  capture.registers.clear();
  for (const auto& [number, value] : values) {
    capture.register_mask |= uint64_t{1} << number;
    capture.registers.push_back(value);
  }
  capture.callers.clear();
  capture.time = now();
  capture.read_stack(tid, words.front(), stack_limit);
  return cpu_of_thread(pid, tid) == capture.cpu && position() == before;  // It has not run meanwhile.
}

}  // namespace prof
