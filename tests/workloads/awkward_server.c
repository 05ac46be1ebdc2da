// Leaks at a steady rate, in a state that makes injection hard. It writes the file "ready", and runs until it is
// killed. Usage: awkward_server threads | orphan | full | traps | sandboxes | workers
#define _GNU_SOURCE
#include <fcntl.h>
#include <fenv.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const char* state;
static void* volatile block;

static int is(const char* name) { return strcmp(state, name) == 0; }

__attribute__((noinline)) static void leak(void) { block = malloc(10000); }

__attribute__((noinline)) static void work(void) {
  mallopt(M_TRIM_THRESHOLD, 1 << 30);  // So that nothing below needs a system call.
  free(block = malloc(50000));
  if (is("sandboxes")) prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
  for (int round = 0; round < 10; ++round) free(block = malloc(10000));
  block = malloc(10000);
  syscall(SYS_exit, 0);
}

static void* serve(void* unused) {
  for (;; usleep(2000)) {
    leak();
    if (!is("sandboxes") && !is("workers")) continue;
    int status = 0;
    if (fork() == 0) work();
    wait(&status);
    if (status != 0) exit(1);
  }
  return unused;
}

static void* idle(void* unused) {
  for (;;) pause();
  return unused;
}

int main(int count, char** arguments) {
  state = count > 1 ? arguments[1] : "";
  pthread_t thread;
  free(block = malloc(100000));
  for (int made = 0; is("threads") && made < 300; ++made) pthread_create(&thread, NULL, idle, NULL);
  if (is("traps")) feenableexcept(FE_INEXACT);
  if (is("full")) setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
  creat("ready", 0644);
  while (is("full") && open("/dev/null", O_RDONLY) >= 0) continue;
  if (!is("orphan")) serve(NULL);
  pthread_create(&thread, NULL, serve, NULL);
  while (access("leave", F_OK) != 0) usleep(1000);
  pthread_exit(NULL);
}
