// Spends its time in ways that are easy to miscount. Usage: awkward_time MODE [ARGUMENT]
//   remap     maps code all through a second of CPU time
//   lockstep  goes round a loop of two equal halves in exactly 5 ms of CPU time, for 2 s
//   exec      works for 200 ms in a second thread, which then runs the program ARGUMENT for 400 ms
//   faults    touches 2,000 pages, at most one a millisecond
//   turns     works 10 ms and waits 30 ms, 30 times, and prints the microseconds of each; a second thread only waits
//   naps      takes many short naps among a few long ones, and prints the microseconds of each kind
//   renamed   renames a thread in the midst of its sleep of a second
//   vfork     waits for children that work on its stack, for 400 ms in all
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static long microseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

#define TIMED(sum, call) ((sum) -= microseconds(), (call), (sum) += microseconds())

REAL_FUNCTION void compute(double seconds) { FOR_CPU_SECONDS(seconds) spin(1); }

REAL_FUNCTION void short_nap(void) {
  usleep(100);
  NO_TAIL_CALL();
}

REAL_FUNCTION void long_nap(useconds_t length) {
  usleep(length);
  NO_TAIL_CALL();
}

REAL_FUNCTION void* sleeper(void* length) {
  long_nap((useconds_t)(size_t)length);
  return NULL;
}

REAL_FUNCTION void remap(void) {
  FOR_CPU_SECONDS(1) {
    for (int i = 0; i < 100; ++i) munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
  }
}

ALWAYS_INLINED void stay_in_half(long half) {
  while ((long)(cpu_seconds() * 400) % 2 == half) {
    for (int i = 0; i < 20000; ++i) NO_TAIL_CALL();
  }
}

REAL_FUNCTION void first_half(void) { stay_in_half(0); }
REAL_FUNCTION void second_half(void) { stay_in_half(1); }

REAL_FUNCTION void lockstep(void) {
  FOR_CPU_SECONDS(2) {
    first_half();
    second_half();
  }
}

REAL_FUNCTION void* work_and_exec(void* program) {
  compute(0.2);
  _exit(execl(program, program, "0.4", NULL));
}

REAL_FUNCTION void touch(volatile char* page) { *page = 1; }

REAL_FUNCTION void faults(void) {
  for (int i = 0; i < 2000; ++i) {
    char* page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    touch(page);
    munmap(page, 1);
    usleep(1000);
  }
}

REAL_FUNCTION void turns(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, sleeper, (void*)600000000);
  long working = 0;
  long waiting = 0;
  for (int round = 0; round < 30; ++round) {
    TIMED(working, compute(0.01));
    TIMED(waiting, long_nap(30000));
  }
  printf("%ld %ld\n", working, waiting);
}

REAL_FUNCTION void naps(void) {
  long in_short = 0;
  long in_long = 0;
  for (int round = 0; round < 25; ++round) {
    for (int i = 0; i < 200; ++i) TIMED(in_short, short_nap());
    TIMED(in_long, long_nap(20000));
  }
  printf("%ld %ld\n", in_short, in_long);
}

REAL_FUNCTION void renamed(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, sleeper, (void*)1000000);
  usleep(300000);
  pthread_setname_np(thread, "renamed");
  pthread_join(thread, NULL);
}

REAL_FUNCTION void spawn(void) {
  if (vfork() == 0) {
    compute(0.1);
    _exit(0);
  }
  wait(NULL);
  NO_TAIL_CALL();
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  pthread_t thread;
  if (strcmp(argv[1], "remap") == 0) remap();
  if (strcmp(argv[1], "lockstep") == 0) lockstep();
  if (strcmp(argv[1], "exec") == 0 && pthread_create(&thread, NULL, work_and_exec, argv[2]) == 0) pause();
  if (strcmp(argv[1], "faults") == 0) faults();
  if (strcmp(argv[1], "turns") == 0) turns();
  if (strcmp(argv[1], "naps") == 0) naps();
  if (strcmp(argv[1], "renamed") == 0) renamed();
  for (int i = 0; i < 4 && strcmp(argv[1], "vfork") == 0; ++i) spawn();
  return 0;
}
