// Many tasks that each do a little. It prints the CPU time that the kernel has charged for them, in nanoseconds.
// Usage: crowd MODE COUNT MILLISECONDS
//   threads    makes them all, then the file "ready"; they work once the file "go" exists
//   processes  runs itself anew for each, two at a time
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static double seconds;

REAL_FUNCTION void work(void) { FOR_CPU_SECONDS(seconds) spin(1); }

static void* member(void* is_polite) {
  pthread_rwlock_rdlock(&gate);
  if (is_polite) pthread_mutex_lock(&turn);
  work();
  if (is_polite) pthread_mutex_unlock(&turn);
  return NULL;
}

static double charged(int who) {
  struct rusage usage;
  getrusage(who, &usage);
  return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e9 +
         (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e3;
}

// All but every 200th take turns, as the threads of a server mostly wait.
static double run_threads(int count) {
  pthread_t* threads = calloc((size_t)count, sizeof *threads);
  pthread_rwlock_wrlock(&gate);
  for (int i = 0; i < count; ++i) {
    if (pthread_create(&threads[i], NULL, member, i % 200 == 0 ? NULL : &turn) != 0) abort();
  }
  fclose(fopen("ready", "w"));
  while (access("go", F_OK) != 0) usleep(20000);
  const double before = charged(RUSAGE_SELF);
  pthread_rwlock_unlock(&gate);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  free(threads);
  return charged(RUSAGE_SELF) - before;
}

static double run_processes(int count, char** argv) {
  for (int i = 0; i < count; ++i) {
    if (i >= 2) wait(NULL);
    if (fork() == 0) _exit(execl(argv[0], argv[0], "one", "1", argv[3], NULL));
  }
  while (wait(NULL) > 0) continue;
  return charged(RUSAGE_SELF) + charged(RUSAGE_CHILDREN);
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  seconds = atof(argv[3]) / 1000;
  if (strcmp(argv[1], "threads") == 0) printf("%.0f\n", run_threads(atoi(argv[2])));
  if (strcmp(argv[1], "processes") == 0) printf("%.0f\n", run_processes(atoi(argv[2]), argv));
  if (strcmp(argv[1], "one") == 0) work();
  return 0;
}
