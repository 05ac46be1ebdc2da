// Allocates, throws, forks, loads libraries, starts threads and takes signals, all at once, and checks every result.
// It ends at SIGTERM, with a line for each kind of work. Any fault ends it with a message and a status of 1.
// Usage: unharmed [IDLE_THREADS]. Each SIGUSR1 has it print a line once every thread has got on.
#include <dirent.h>
#include <dlfcn.h>
#include <poll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <stdexcept>
#include <string>
#include <thread>

extern "C" [[gnu::weak]] void* tc_malloc(size_t size);

namespace {

void expect(bool holds, const char* what) {
  if (holds) return;
  std::printf("wrong: %s\n", what);
  std::fflush(stdout);
  _exit(1);
}

void* opaque(void* block) {
  asm volatile("" : "+r"(block) : : "memory");
  return block;
}

void allocate() {
  thread_local unsigned state = 1;
  std::array<unsigned char*, 16> blocks{};
  std::array<size_t, 16> sizes{};
  errno = EDOM;
  for (size_t index = 0; index < blocks.size(); ++index) {
    sizes[index] = (state = state * 1103515245 + 12345) >> 20 | 1;
    blocks[index] =
        static_cast<unsigned char*>(opaque(index % 2 == 0 ? std::malloc(sizes[index]) : std::calloc(sizes[index], 1)));
    expect(index % 2 == 0 || blocks[index][sizes[index] - 1] == 0, "calloc");
    std::memset(blocks[index], static_cast<int>(index), sizes[index]);
  }
  for (size_t index = 0; index < blocks.size(); ++index) {
    auto* moved = static_cast<unsigned char*>(opaque(std::realloc(blocks[index], 2 * sizes[index])));
    expect(moved[0] == index && moved[sizes[index] - 1] == index, "realloc");
    std::free(moved);
  }
  expect(errno == EDOM, "errno");
}

void throw_exceptions() {
  try {
    throw std::runtime_error(std::string(5000, 'x'));
  } catch (const std::runtime_error& error) {
    expect(std::strlen(error.what()) == 5000, "an exception's text");
  }
  for (const size_t size : {size_t{1} << 43, size_t{1} << 60}) {
    try {
      operator delete(opaque(operator new(size)));
      expect(size < size_t{1} << 60, "bad_alloc");
    } catch (const std::bad_alloc&) {
      continue;
    }
  }
}

void fork_child() {
  const pid_t child = fork();
  if (child == 0) {
    // tcmalloc does not take its locks across a fork, so another thread may have left one held.
    for (int round = 0; round < 100 && tc_malloc == nullptr; ++round) allocate();
    _exit(7);
  }
  int status = 0;
  expect(child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 7 << 8, "a child's status");
}

void load_library() {
  void* library = dlopen("libresolv.so.2", RTLD_NOW);
  expect(library != nullptr && dlclose(library) == 0, "dlopen");
}

void start_thread() { std::thread(allocate).join(); }

/// It keeps integers, doubles and flags in registers for a long time, and makes no call.
void compute() {
  const auto mix = [](unsigned long seed) {
    double sum = 0;
    for (int step = 0; step < 100'000; ++step)
      sum += static_cast<double>((seed = seed * 31 + (seed < 1UL << 63 ? 1 : 2)) >> 50);
    return sum;
  };
  static const double first = mix(1);
  expect(mix(reinterpret_cast<unsigned long>(opaque(reinterpret_cast<void*>(1)))) == first, "a computation");
}

std::atomic<long> ticks;

void take_signals() {
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  pthread_sigmask(SIG_UNBLOCK, &alarm, nullptr);
  for (const long before = ticks; ticks == before;) std::free(opaque(std::malloc(16)));
}

constexpr std::array<std::pair<const char*, void (*)()>, 8> kWork = {{{"allocate", allocate},
                                                                      {"allocate", allocate},
                                                                      {"throw", throw_exceptions},
                                                                      {"fork", fork_child},
                                                                      {"load", load_library},
                                                                      {"thread", start_thread},
                                                                      {"compute", compute},
                                                                      {"signal", take_signals}}};
std::array<std::atomic<long>, kWork.size()> rounds;

int count_descriptors() {
  int count = 0;
  DIR* folder = opendir("/proc/self/fd");
  for (const dirent* entry = nullptr; (entry = readdir(folder)) != nullptr;) {
    std::array<char, 64> target{};
    readlinkat(dirfd(folder), entry->d_name, target.data(), target.size() - 1);
    count +=
        std::strstr(target.data(), "socket:") != nullptr || std::strstr(target.data(), "memfd:") != nullptr ? 1 : 0;
  }
  closedir(folder);
  return count;
}

}  // namespace

int main(int argc, char** argv) {
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int number : {SIGALRM, SIGUSR1, SIGTERM}) sigaddset(&blocked, number);
  sigprocmask(SIG_BLOCK, &blocked, nullptr);
  signal(SIGALRM, [](int /*number*/) { ++ticks; });
  const itimerval often{{0, 500}, {0, 500}};
  setitimer(ITIMER_REAL, &often, nullptr);
  const int descriptors = count_descriptors();
  // A fork in the midst of a dlopen, or of a throw, would leave the child a lock that it cannot have. It needs neither.
  for (size_t kind = 0; kind < kWork.size(); ++kind) {
    std::thread([kind] {
      for (;; ++rounds[kind]) {
        kWork[kind].second();
        if (rounds[kind] % 8 == 0) poll(nullptr, 0, 1);
      }
    }).detach();
  }
  for (int idle = argc > 1 ? std::atoi(argv[1]) : 0; idle > 0; --idle)
    std::thread([] { expect(poll(nullptr, 0, -1) == 0, "a sleep has ended"); }).detach();
  sigdelset(&blocked, SIGALRM);
  for (int number = SIGUSR1; number != SIGTERM; sigwait(&blocked, &number)) {
    for (std::atomic<long>& count : rounds) {
      for (const long before = count; count == before;) poll(nullptr, 0, 1);
    }
    sigset_t mask;
    sigprocmask(SIG_BLOCK, nullptr, &mask);
    expect(sigismember(&mask, SIGUSR1) == 1 && sigismember(&mask, SIGUSR2) == 0, "the signal mask");
    std::puts("alive");
    std::fflush(stdout);
  }
  expect(count_descriptors() == descriptors, "a descriptor has been left open");
  for (size_t kind = 0; kind < kWork.size(); ++kind) std::printf("%s %ld\n", kWork[kind].first, rounds[kind].load());
  std::fflush(stdout);
  _exit(0);
}
