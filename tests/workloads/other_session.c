// Has a perf session of its own that wants no build ids, and maps its code until its input ends. Then it prints how
// many records it got, and how many of them claimed to have a build id.
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
  const size_t page = (size_t)getpagesize();
  struct perf_event_attr attributes = {
      .type = PERF_TYPE_SOFTWARE, .size = sizeof attributes, .config = PERF_COUNT_SW_DUMMY, .mmap = 1, .mmap2 = 1};
  const int event = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
  char* ring = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
  if (ring == MAP_FAILED) return 1;
  struct perf_event_mmap_page* control = (struct perf_event_mmap_page*)ring;
  const int program = open("/proc/self/exe", O_RDONLY);
  puts("ready");
  fflush(stdout);

  int records = 0;
  int marked = 0;
  for (struct pollfd input = {0, POLLIN, 0}; poll(&input, 1, 5) == 0;) {
    munmap(mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, program, 0), page);
    for (; control->data_tail < __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE); ++records) {
      const struct perf_event_header* header = (void*)(ring + page + control->data_tail % page);
      marked += (header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0;
      control->data_tail += header->size;
    }
  }
  printf("%d %d\n", records, marked);
  return 0;
}
