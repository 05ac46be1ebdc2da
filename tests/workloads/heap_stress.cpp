// Allocates in several threads while others do all that takes the loader's, libgcc's or the allocator's locks.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

extern "C" void __register_frame(const void* frames);  // NOLINT(readability-identifier-naming)

namespace {

// A CIE, an FDE for one byte of this table itself, and the terminator.
alignas(8) const unsigned char kFrames[] = {20, 0, 0,    0, 0, 0, 0,  0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c,
                                            7,  8, 0x90, 1, 0, 0, 20, 0, 0, 0,   28,  0, 0, 0,    4,  0, 0,    0,
                                            1,  0, 0,    0, 0, 0, 0,  0, 0, 0,   0,   0, 0, 0,    0,  0};

std::atomic<void*> handed_over;

void allocate() {
  for (size_t size = 1; size < 100000; size *= 3) free(handed_over.exchange(realloc(malloc(size), 2 * size)));
}

void throw_and_catch() {
  try {
    throw std::runtime_error(std::string(5000, 'x'));
  } catch (const std::exception&) {
    allocate();
  }
}

// libgcc 12 cannot bear a table's removal while another thread reads it, so each is registered for good.
void register_frames() {
  static int count = 0;
  if (++count < 50) __register_frame(kFrames);
  throw_and_catch();
}

void load_library() {
  if (void* library = dlopen("libz.so.1", RTLD_NOW)) dlclose(library);
  usleep(1);  // The loader's lock is not fair, and on one CPU exit() would never get it.
}

void fork_and_exit() {
  const pid_t child = fork();
  if (child == 0) {
    allocate();
    _exit(0);
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) abort();
}

void start_thread() {
  std::thread([] { thread_local const std::vector<int> freed_at_its_exit(10000); }).join();
}

}  // namespace

int main() {
  for (void (*task)() :
       {allocate, allocate, allocate, throw_and_catch, register_frames, load_library, fork_and_exit, start_thread}) {
    std::thread([task] {
      while (true) task();
    }).detach();
  }
  usleep(200000);
  puts("done");  // The others are still at it when the process exits.
}
