// Two callers take turns above frames that no snapshot reaches. Each has a leaf of its own, so a wrong join shows.
// Usage: changing_callers SHAPE MICROSECONDS_A MICROSECONDS_B SECONDS
// The shape says how a turn ends: by a return, longjmp or throw. With "signal", the leaves run in a handler on a stack
// of its own; with "pauses", there is shallow work after each pair of turns; with "forks", no process lives long.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csetjmp>
#include <csignal>
#include <string_view>
#include <utility>
#include <vector>

#include "spin.h"

namespace {

std::string_view shape;
std::jmp_buf back_in_work;
void (*next_leaf)();
int length_a = 0;
int length_b = 0;

/// Time without the CPU does not count, or a slow caller could be over after a few instructions.
ALWAYS_INLINED void work_for(int microseconds) {
  constexpr std::chrono::nanoseconds kLongestRound = std::chrono::microseconds(200);
  auto last = std::chrono::steady_clock::now();
  for (std::chrono::nanoseconds rest = std::chrono::microseconds(microseconds); rest.count() > 0;) {
    for (int left = 2000; left > 0; --left) __asm__ volatile("");
    const auto before = std::exchange(last, std::chrono::steady_clock::now());
    rest -= std::min(last - before, kLongestRound);
  }
}

}  // namespace

extern "C" {

REAL_FUNCTION void leaf_a() { work_for(length_a); }
REAL_FUNCTION void leaf_b() { work_for(length_b); }
REAL_FUNCTION void shallow() { work_for(length_a + length_b); }

REAL_FUNCTION void handler(int /*number*/) {
  next_leaf();
  NO_TAIL_CALL();
}

REAL_FUNCTION void sink(int depth, void (*leaf)()) {
  char room[3000];
  room[0] = 0;
  __asm__ volatile("" : : "r"(room) : "memory");
  if (depth > 0) {
    sink(depth - 1, leaf);
  } else if (shape == "signal") {
    next_leaf = leaf;
    raise(SIGUSR1);
  } else {
    leaf();
    if (shape == "longjmp") std::longjmp(back_in_work, 1);
    if (shape == "throw") throw 1;
  }
  NO_TAIL_CALL();
}

REAL_FUNCTION void caller_a() {
  sink(40, leaf_a);
  NO_TAIL_CALL();
}

REAL_FUNCTION void caller_b() {
  sink(40, leaf_b);
  NO_TAIL_CALL();
}

REAL_FUNCTION void take_turn(void (*caller)()) {
  try {
    if (setjmp(back_in_work) == 0) caller();
  } catch (int) {
    NO_TAIL_CALL();
  }
}

REAL_FUNCTION void work(double seconds) {
  FOR_CPU_SECONDS(seconds) {
    take_turn(caller_a);
    take_turn(caller_b);
    if (shape == "pauses") shallow();
  }
}
}

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  shape = argv[1];
  length_a = atoi(argv[2]);
  length_b = atoi(argv[3]);
  std::vector<char> handlers_stack(1 << 18);
  const stack_t alternate = {.ss_sp = handlers_stack.data(), .ss_flags = 0, .ss_size = handlers_stack.size()};
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_ONSTACK;
  sigaltstack(&alternate, nullptr);
  sigaction(SIGUSR1, &action, nullptr);

  constexpr double kShortLife = 0.03;
  const double seconds = atof(argv[4]);
  if (shape != "forks") work(seconds);
  for (int left = shape == "forks" ? static_cast<int>(seconds / kShortLife) : 0; left > 0; --left) {
    if (fork() == 0) {
      work(kShortLife);
      _exit(0);
    }
    wait(nullptr);
  }
  return 0;
}
