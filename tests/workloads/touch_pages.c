// Takes 10,000 page faults in `few` and 30,000 in `many`.
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

ALWAYS_INLINED void touch(size_t pages) {
  const size_t size = pages * (size_t)getpagesize();
  volatile char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void*)memory, size, MADV_NOHUGEPAGE);
  for (size_t offset = 0; offset < size; offset += (size_t)getpagesize()) memory[offset] = 1;
  munmap((void*)memory, size);
  NO_TAIL_CALL();
}

REAL_FUNCTION void few(void) { touch(100); }
REAL_FUNCTION void many(void) { touch(300); }

int main(void) {
  for (int round = 0; round < 100; ++round) {
    few();
    many();
    usleep(2000);
  }
  return 0;
}
