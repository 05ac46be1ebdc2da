// Preloaded into prof, it kills that just after its DIE_AT-th step that changes a traced process.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <unistd.h>

static pid_t prof;

__attribute__((constructor)) static void start(void) { prof = getpid(); }

static void count_step(void) {
  static long steps;
  if (getpid() == prof && ++steps == atol(getenv("DIE_AT"))) kill(prof, SIGKILL);
}

long ptrace(enum __ptrace_request request, ...) {
  va_list rest;
  va_start(rest, request);
  const pid_t tid = va_arg(rest, pid_t);
  void* address = va_arg(rest, void*);
  void* data = va_arg(rest, void*);
  va_end(rest);
  const long result = ((long (*)(enum __ptrace_request, ...))dlsym(RTLD_NEXT, "ptrace"))(request, tid, address, data);
  if (request == PTRACE_SETREGSET || request == PTRACE_SETSIGMASK || request == PTRACE_SYSCALL ||
      request == PTRACE_CONT)
    count_step();
  return result;
}

ssize_t pwrite(int fd, const void* buf, size_t n, off_t offset) {
  const ssize_t result = ((ssize_t(*)(int, const void*, size_t, off_t))dlsym(RTLD_NEXT, "pwrite"))(fd, buf, n, offset);
  count_step();
  return result;
}
