// Time in a callback from libc, in the vDSO, in a signal handler, and in system calls.
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

static int by_value(const void* left, const void* right) {
  spin(1);
  return *(const int*)left - *(const int*)right;
}

REAL_FUNCTION void sort_values(void) {
  int values[] = {5, 3, 8, 1, 9, 2, 7};
  qsort(values, sizeof values / sizeof *values, sizeof *values, by_value);
}

REAL_FUNCTION void read_clock(void) {
  struct timespec time;
  for (int i = 0; i < 50000; ++i) clock_gettime(CLOCK_MONOTONIC, &time);
}

static void on_signal(int number) { spin(number / SIGUSR1 * 3); }

REAL_FUNCTION void send_signal(void) {
  struct sigaction action = {.sa_handler = on_signal};
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
  NO_TAIL_CALL();
}

REAL_FUNCTION void read_zeros(void) {
  static char zeros[1 << 20];
  const int file = open("/dev/zero", O_RDONLY);
  for (int i = 0; i < 50; ++i) {
    if (read(file, zeros, sizeof zeros) < 0) abort();
  }
  close(file);
  NO_TAIL_CALL();
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  FOR_CPU_SECONDS(0.4) {
    if (strcmp(mode, "sort") == 0) sort_values();
    if (strcmp(mode, "clock") == 0) read_clock();
    if (strcmp(mode, "signal") == 0) send_signal();
    if (strcmp(mode, "kernel") == 0) read_zeros();
  }
  return 0;
}
