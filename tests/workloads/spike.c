// A server with one slow request: its handler waits for a lock that the janitor holds for 200 ms of CPU time. It writes
// a span for each request to marker-PID.txt, and maps that. Usage: spike [readable], which does not map it as code.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t wanted, held;
static FILE* spans;

REAL_FUNCTION void handle(void) {
  pthread_mutex_lock(&lock);
  spin(6);
  pthread_mutex_unlock(&lock);
  NO_TAIL_CALL();
}

REAL_FUNCTION void* serve(void* unused) {
  pthread_setname_np(pthread_self(), "handler");
  for (int request = 0; request < 100; ++request) {
    if (request == 50 && sem_post(&wanted) == 0) sem_wait(&held);
    const double start = seconds_on(CLOCK_MONOTONIC);
    handle();
    fprintf(spans, "%.0f %.0f GET /%s\n", start * 1e9, seconds_on(CLOCK_MONOTONIC) * 1e9,
            request == 50 ? "slow" : "fast");
    usleep(3000);
  }
  return unused;
}

REAL_FUNCTION void compact(void) {
  pthread_mutex_lock(&lock);
  sem_post(&held);
  FOR_CPU_SECONDS(0.2) spin(1);
  pthread_mutex_unlock(&lock);
  NO_TAIL_CALL();
}

REAL_FUNCTION void* tidy(void* unused) {
  pthread_setname_np(pthread_self(), "janitor");
  sem_wait(&wanted);
  compact();
  return unused;
}

int main(int argc, char** argv) {
  (void)argv;
  char name[32];
  snprintf(name, sizeof name, "marker-%d.txt", getpid());
  spans = fopen(name, "w+");
  if (spans == NULL ||
      mmap(NULL, 4096, PROT_READ | (argc > 1 ? 0 : PROT_EXEC), MAP_PRIVATE, fileno(spans), 0) == MAP_FAILED)
    return 1;
  sem_init(&wanted, 0, 0);
  sem_init(&held, 0, 0);
  pthread_t handler;
  pthread_t janitor;
  pthread_create(&handler, NULL, serve, NULL);
  pthread_create(&janitor, NULL, tidy, NULL);
  pthread_join(handler, NULL);
  pthread_join(janitor, NULL);
  return fclose(spans);
}
