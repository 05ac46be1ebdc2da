#include "core/source/thread_capture.h"

#include <fmt/format.h>

#include <map>

#include "core/base/text.h"
#include "core/machine/call_registers.h"
#include "core/machine/stopped_registers.h"
#include "core/process/procfs.h"
#include "core/process/recipe_follower.h"

namespace prof {
namespace {

Bytes bytes_of(const std::vector<uint64_t>& words) {
  return {reinterpret_cast<const uint8_t*>(words.data()), words.size() * sizeof(uint64_t)};
}

// /proc does not tell. But glibc has given the kernel the address of a list in its record of the thread. Where that
// record starts at the thread pointer, its first and third words point to itself.
std::pair<uint64_t, bool> find_thread_pointer(int32_t tid) {
  uint64_t list = 0;
  size_t size = 0;
  if (syscall(SYS_get_robust_list, tid, &list, &size) != 0 || list == 0) return {};
  std::array<uint64_t, 128> words{};
  const uint64_t start = list - sizeof words;
  read_process_memory(tid, {start}, {reinterpret_cast<uint8_t*>(words.data()), sizeof words});
  for (size_t index = 0; index + 2 < words.size(); ++index) {
    if (words[index] == start + index * sizeof(uint64_t) && words[index + 2] == words[index])
      return {words[index], true};
  }
  return {list, false};
}

std::optional<Nanoseconds> scheduler_statistic(int32_t pid, int32_t tid, int place) {
  const std::string statistics = read_file(fmt::format("/proc/{}/task/{}/schedstat", pid, tid)).value_or("");
  std::string_view rest = statistics;
  for (; place > 0; --place) take_word(rest);
  const std::optional<Nanoseconds> time = parse_integer<Nanoseconds>(take_word(rest));
  return time == 0 ? std::nullopt : time;
}

}  // namespace

std::optional<uint64_t> ThreadCapture::read_registers(int32_t tid) {
  std::optional<StoppedRegisters> stopped = read_stopped_registers(tid);
  if (!stopped) return std::nullopt;
  is_32_bit = stopped->is_32_bit;
  is_in_system_call = stopped->is_in_system_call;
  thread_pointer = stopped->thread_pointer;
  has_exact_thread_pointer = true;
  register_mask = 0;
  registers = std::move(stopped->words);
  return stopped->stack_pointer;
}

void ThreadCapture::read_stack(int32_t tid, uint64_t stack_pointer, size_t limit) {
  room_.resize(limit);
  rows_.clear();
  stack_size_ = read_process_memory(tid, {stack_pointer}, room_);
}

void ThreadCapture::read_frames(int32_t pid, int32_t tid, const Recipe* recipe) {
  constexpr size_t kMostHints = 1 << 16;
  if (recipe == nullptr) return;
  if (hints_.size() > kMostHints) hints_.clear();
  RecipeFollower<64, 512>(*recipe, pid, tid, thread_pointer, hints_[tid])
      .copy(kMostCapturedFrames,
            [&](std::span<const uint64_t> row) { rows_.insert(rows_.end(), row.begin(), row.end()); });
}

Snapshot ThreadCapture::snapshot() const {
  return {bytes_of(registers),
          register_mask,
          Bytes(room_).first(stack_size_),
          {},
          is_32_bit,
          stack_size_ == room_.size(),
          false,
          {},
          bytes_of(rows_)};
}

SampleEvent ThreadCapture::as_sample(int32_t pid, int32_t tid) const {
  if (callers.empty()) return {.pid = pid, .tid = tid, .user = snapshot()};
  return {.pid = pid, .tid = tid, .user = ForeignWalk{bytes_of(callers), callers_end}};
}

uint64_t thread_record_of(int32_t tid) {
  const auto [address, is_exact] = find_thread_pointer(tid);
  return is_exact ? address : 0;
}

std::optional<Nanoseconds> cpu_of_thread(int32_t pid, int32_t tid) { return scheduler_statistic(pid, tid, 0); }
std::optional<Nanoseconds> delay_of_thread(int32_t pid, int32_t tid) { return scheduler_statistic(pid, tid, 1); }

bool capture_blocked(int32_t pid, int32_t tid, size_t stack_limit, ThreadCapture& capture, const Recipe* recipe) {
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
  if (recipe != nullptr) std::tie(capture.thread_pointer, capture.has_exact_thread_pointer) = find_thread_pointer(tid);
  capture.read_frames(pid, tid, recipe);
  return cpu_of_thread(pid, tid) == capture.cpu && position() == before;  // It has not run meanwhile.
}

}  // namespace prof
