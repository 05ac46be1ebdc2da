// Works until the file "done" exists, then prints how many of each signal it got. It makes "ready" when it can count,
// and "got" at each signal.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

static volatile sig_atomic_t counts[NSIG];

static void count(int number) {
  ++counts[number];
  close(open("got", O_CREAT | O_WRONLY, 0666));
}

int main(void) {
  const struct sigaction action = {.sa_handler = count};
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  sigaction(SIGHUP, &action, NULL);
  fclose(fopen("ready", "w"));
  while (access("done", F_OK) != 0) spin(1);
  FOR_CPU_SECONDS(0.2) spin(1);  // Time for a second copy of a signal to arrive.
  FILE* out = fopen("counts", "w");
  fprintf(out, "INT %d TERM %d HUP %d", counts[SIGINT], counts[SIGTERM], counts[SIGHUP]);
  return fclose(out);
}
