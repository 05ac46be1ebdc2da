// Equal work in a named thread, in a forked child, and in a grandchild that has run another program.
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

REAL_FUNCTION void* threaded(void* argument) {
  pthread_setname_np(pthread_self(), "side;thread");
  FOR_CPU_SECONDS(0.3) spin(1);
  return argument;
}

REAL_FUNCTION void forked(void) { FOR_CPU_SECONDS(0.3) spin(1); }

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  if (fork() == 0) {
    forked();
    if (fork() == 0) execl(argv[1], argv[1], "0.3", NULL);
    wait(NULL);
    _exit(0);
  }
  pthread_t thread;
  pthread_create(&thread, NULL, threaded, NULL);
  pthread_join(thread, NULL);
  wait(NULL);
  return 0;
}
