// A server that churns, holds a cache, and leaks. Usage: leaking_server [MODE]
//   workers   is a master with a title, whose children do the work: two like ones and a third
//   strict    first sets a seccomp filter that kills it for process_vm_readv
//   lenient   first sets one that kills it for reboot
//   steady    does not leak
//   hoard     frees nearly all of 64 MiB in small blocks, which the allocator keeps, and exits a little later
// It writes the file "ready" once it runs.
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

static void* touched(void* block, size_t size) {
  __asm__ volatile("" : "+r"(block) : : "memory");
  memset(block, 1, size);
  __asm__ volatile("" : "+r"(block) : : "memory");
  return block;
}

REAL_FUNCTION void churn(void) {
  for (int i = 0; i < 20; ++i) free(touched(malloc(20000), 20000));
}

REAL_FUNCTION void cache(void) {
  static void* entries[64];
  static size_t next;
  free(entries[++next % 64]);
  entries[next % 64] = touched(malloc(30000), 30000);
}

REAL_FUNCTION void leak(void) { touched(malloc(10000), 100); }

static int leaks = 1;

REAL_FUNCTION void serve(void) {
  for (;; usleep(1000)) {
    churn();
    cache();
    if (leaks) leak();
  }
}

REAL_FUNCTION void hoard(void) {
  static void* blocks[65536];
  for (int i = 0; i < 65536; ++i) blocks[i] = touched(malloc(1000), 1000);
  for (int i = 0; i < 65535; ++i) free(blocks[i]);
  usleep(1000000);
}

static void forbid(unsigned call) {
  struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {4, steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) exit(1);
}

// It runs on over the environment, as real servers' titles do.
static void set_title(char** argv, const char* title) { memcpy(argv[0], title, strlen(title) + 1); }

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? strdup(argv[1]) : "";
  if (strcmp(mode, "hoard") == 0) {
    hoard();
    return 0;
  }
  leaks = strcmp(mode, "steady") != 0;
  if (strcmp(mode, "strict") == 0) forbid(SYS_process_vm_readv);
  if (strcmp(mode, "lenient") == 0) forbid(SYS_reboot);
  const char* titles[] = {"shop: worker 1 (secret)", "shop: worker 2 (secret)", "shop: janitor"};
  for (int i = 0; i < 3 && strcmp(mode, "workers") == 0; ++i) {
    if (fork() != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    set_title(argv, titles[i]);
    serve();
  }
  fclose(fopen("ready", "w"));
  if (strcmp(mode, "workers") == 0) pause();
  serve();
}
