// Has BUSY threads that allocate and IDLE ones that sleep. Each SIGUSR1 has it print the longest that a real-time
// thread has been kept from running since the last, in milliseconds. Usage: pause_meter BUSY IDLE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

static volatile sig_atomic_t is_asked;

static void ask(int number) { is_asked = number; }

static void* work(void* is_busy) {
  for (;;) {
    void* volatile block = malloc(100);
    free(block);
    if (!is_busy) pause();
  }
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  signal(SIGUSR1, ask);
  for (int i = 0; i < atoi(argv[1]) + atoi(argv[2]); ++i) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, i < atoi(argv[1]) ? argv : NULL);
  }
  const struct sched_param high = {50};
  if (sched_setscheduler(0, SCHED_FIFO, &high) != 0) return 1;
  for (double longest = 0, last = seconds_on(CLOCK_MONOTONIC);; usleep(200)) {
    const double time = seconds_on(CLOCK_MONOTONIC);
    if (time - last > longest) longest = time - last;
    last = time;
    if (!is_asked) continue;
    printf("%.1f\n", 1e3 * longest);
    fflush(stdout);
    longest = is_asked = 0;
  }
}
