// Threads that are born all through an attach. Usage: thread_births IDLERS [leaderless]
// They wait until the file "go" exists; then each of the newest does the same work, and the process exits.
// The idlers make the attach take long enough for births to fall within it.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

enum { kMostBorn = 1500, kWorkers = 40 };

static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static pthread_t born[kMostBorn];
static int indexes[kMostBorn];
static int born_count;

static void* idle(void* argument) {
  for (;;) pause();
  return argument;
}

REAL_FUNCTION void* newborn(void* argument) {
  pthread_rwlock_rdlock(&gate);
  const int stride = born_count / kWorkers + 1;
  if (*(int*)argument % stride != 0) return NULL;
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;  // Forty at once could keep prof from its rings.
  pthread_mutex_lock(&turn);
  FOR_CPU_SECONDS(0.03) spin(1);
  pthread_mutex_unlock(&turn);
  return NULL;
}

static void* give_birth(void* argument) {
  pthread_rwlock_wrlock(&gate);
  fclose(fopen("ready", "w"));
  while (access("begin", F_OK) != 0) usleep(200);
  for (; access("go", F_OK) != 0; usleep(100)) {
    if (born_count == kMostBorn) continue;
    indexes[born_count] = born_count;
    if (pthread_create(&born[born_count], NULL, newborn, &indexes[born_count]) == 0) ++born_count;
  }
  pthread_rwlock_unlock(&gate);
  for (int i = 0; i < born_count; ++i) pthread_join(born[i], NULL);
  const int stride = born_count / kWorkers + 1;
  printf("%d\n", (born_count + stride - 1) / stride);
  exit(0);
  return argument;
}

int main(int argc, char** argv) {
  pthread_t thread;
  for (int i = atoi(argv[1]); i > 0; --i) {
    if (i == atoi(argv[1]) / 2 + 1) pthread_create(&thread, NULL, give_birth, NULL);
    pthread_create(&thread, NULL, idle, NULL);
  }
  if (argc > 2) pthread_exit(NULL);
  idle(NULL);
}
