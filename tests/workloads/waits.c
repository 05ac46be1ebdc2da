// Works and waits. Usage: waits MODE [SECONDS]
//   turns    works 10 ms and waits 30 ms in turn; a second thread waits all along
//   hurried  makes waits of a millisecond that would fail with EINTR if it were stopped, and fails if one does
//   locked   waits for a mutex that it holds itself
//   hung     one thread is blocked under a frame of unknown size, one under a plain one, and the first spins
#define _GNU_SOURCE
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "spin.h"

REAL_FUNCTION void await_event(int milliseconds) {
  struct epoll_event event;
  const int poller = epoll_create1(0);
  if (epoll_wait(poller, &event, 1, milliseconds) != 0) exit(3);
  close(poller);
}

REAL_FUNCTION void compute(double seconds) { FOR_CPU_SECONDS(seconds) spin(1); }

REAL_FUNCTION void* idler(void* name) {
  pthread_setname_np(pthread_self(), name);
  await_event(-1);
  return NULL;
}

REAL_FUNCTION void* idler_with_alloca(void* name) {
  char* copy = alloca(strlen(name) + 1);
  pthread_setname_np(pthread_self(), strcpy(copy, name));
  await_event(-1);
  return NULL;
}

REAL_FUNCTION void deadlock(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  while (pthread_mutex_lock(&mutex) == 0) NO_TAIL_CALL();
}

int main(int argc, char** argv) {
  const double seconds = argc > 2 ? atof(argv[2]) : 0.3;
  pthread_t thread;
  if (strcmp(argv[1], "hurried") != 0) pthread_create(&thread, NULL, idler, "idle");
  if (strcmp(argv[1], "hung") == 0) pthread_create(&thread, NULL, idler_with_alloca, "roomy");
  if (strcmp(argv[1], "locked") == 0) deadlock();
  FOR_CPU_SECONDS(seconds) {
    if (strcmp(argv[1], "hung") == 0) compute(600);
    if (strcmp(argv[1], "turns") == 0) compute(0.01);
    await_event(strcmp(argv[1], "turns") == 0 ? 30 : 1);
  }
  return 0;
}
