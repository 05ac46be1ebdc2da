// Follows a recipe outside the kernel: in another process, or, for the heap's shim, in its own. It allocates nothing.
#pragma once

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "core/process/recipe.h"

namespace prof {

/// The thread must not run meanwhile, unless it is the caller. It keeps `kLines` pieces of `kLineSize` bytes of the
/// memory, since the cost of a read is nearly all in the call.
template <size_t kLines, size_t kLineSize>
class RecipeFollower {
 public:
  /// Finds the thread's state, and makes the first row. `hint` is the thread's own, and is brought up to date.
  RecipeFollower(const Recipe& recipe, int32_t pid, int32_t tid, uint64_t thread_pointer, StateHint& hint)
      : recipe_(recipe), tid_(tid), run_{.thread_pointer = thread_pointer, .is_first_thread = tid == pid, .at = hint} {
    if (!start_capture(&recipe_, &run_, read, this)) {
      for (int step = 0; step < kMostSearchSteps && !search_on(&recipe_, &run_, read, this);) ++step;
      end_search(&recipe_, &run_, read, this);
    }
    hint = run_.at;
  }

  /// Of those that are left.
  size_t count_frames() {
    size_t count = 0;
    for (RecipeRun ahead = run_; count < kMostCapturedFrames && has_frame(&recipe_, &ahead); ++count)
      pass_frame(&recipe_, &ahead, read, this);
    return count;
  }

  size_t size_with(size_t frames) const { return sizeof(uint64_t) * (kRowWords + frames * words_of_frame()); }

  /// Passes on the thread's row, and then those of up to `most` frames.
  template <class Take>
  void copy(size_t most, Take take) {
    take(std::span(run_.row, kRowWords));
    for (; most > 0 && has_frame(&recipe_, &run_); --most) {
      copy_frame(&recipe_, &run_, read, this);
      take(std::span(run_.row, words_of_frame()));
    }
  }

 private:
  size_t words_of_frame() const { return std::min<size_t>(recipe_.frame.count, kRowWords); }

  // Some fields of 32 bits are not at a multiple of 8, so such a word may run into the next line.
  static uint64_t read(void* context, uint64_t address) {
    auto& self = *static_cast<RecipeFollower*>(context);
    const uint64_t offset = address % kLineSize;
    uint64_t word = 0;
    if (offset > kLineSize - sizeof word) return self.fetch(address, &word, sizeof word) ? word : 0;
    const size_t place = address / kLineSize % kLines;
    if (self.starts_[place] != address - offset)
      self.starts_[place] = self.fetch(address - offset, self.lines_[place].data(), kLineSize) ? address - offset : 0;
    if (self.starts_[place] != 0) std::memcpy(&word, &self.lines_[place][offset], sizeof word);
    return word;
  }

  bool fetch(uint64_t address, void* to, size_t size) const {
    const iovec local{to, size};
    const iovec remote{reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
    return syscall(SYS_process_vm_readv, tid_, &local, 1L, &remote, 1L, 0L) == static_cast<long>(size);
  }

  const Recipe& recipe_;
  int32_t tid_;
  RecipeRun run_;
  std::array<uint64_t, kLines> starts_{};
  std::array<std::array<uint8_t, kLineSize>, kLines> lines_;
};

}  // namespace prof
