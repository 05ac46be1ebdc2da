// Threads and their mutexes. Usage: locks MODE [MICROSECONDS]
//   turns     a victim waits for a lock that brief() holds for that long and lengthy() for twice as long
//   queue     likewise with eight victims, each of which lets go of it at once
//   deadlock  two threads each wait for the other's mutex, and twenty more for one of those
#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

static pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
static pthread_barrier_t meeting;

ALWAYS_INLINED void hold(double seconds) {
  pthread_mutex_lock(&mutexes[0]);
  pthread_barrier_wait(&meeting);
  FOR_CPU_SECONDS(seconds) NO_TAIL_CALL();
  pthread_mutex_unlock(&mutexes[0]);
  pthread_barrier_wait(&meeting);
  NO_TAIL_CALL();
}

REAL_FUNCTION void brief(double seconds) { hold(seconds); }
REAL_FUNCTION void lengthy(double seconds) { hold(2 * seconds); }

REAL_FUNCTION void* victim(void* unused) {
  while (pthread_barrier_wait(&meeting) <= 0) {
    pthread_mutex_lock(&mutexes[0]);
    pthread_mutex_unlock(&mutexes[0]);
    pthread_barrier_wait(&meeting);
  }
  return unused;
}

REAL_FUNCTION void* cross(void* name) {
  const int own = strcmp(name, "left") == 0;
  pthread_setname_np(pthread_self(), name);
  pthread_mutex_lock(&mutexes[own]);
  pthread_barrier_wait(&meeting);
  pthread_mutex_lock(&mutexes[1 - own]);
  return name;
}

REAL_FUNCTION void* queue_up(void* unused) {
  pthread_mutex_lock(&mutexes[0]);
  return unused;
}

int main(int argc, char** argv) {
  pthread_t thread;
  const int has_turns = argc > 2 && strcmp(argv[1], "turns") == 0;
  const int victims = has_turns ? 1 : argc > 2 ? 8 : 0;
  pthread_barrier_init(&meeting, NULL, victims > 0 ? victims + 1 : 3);
  if (victims > 0) {
    for (int count = 0; count < victims; ++count) pthread_create(&thread, NULL, victim, NULL);
    FOR_CPU_SECONDS(0.6) {
      brief(atof(argv[2]) / 1e6);
      lengthy(atof(argv[2]) / 1e6);
    }
    return 0;
  }
  pthread_t left;
  pthread_create(&left, NULL, cross, "left");
  pthread_create(&thread, NULL, cross, "right");
  pthread_barrier_wait(&meeting);
  for (int count = 0; count < 20; ++count) pthread_create(&thread, NULL, queue_up, NULL);
  return pthread_join(left, NULL);
}
