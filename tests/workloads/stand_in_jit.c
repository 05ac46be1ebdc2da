// A JIT compiler in miniature: main > run > generated_light (a quarter of the time) or generated_heavy > payload.
// Usage: stand_in_jit MODE [SECONDS]
//   silent   names nothing
//   map      writes a perf map, at exit
//   given    does so at the end of the file "given.map", which it links into place
//   late     writes a jitdump, after all the work, and deletes it
//   reuse    runs both at one address in turn, and says so in a jitdump
//   moved    moves the heavy code half way through, and puts the light code where it was
//   forked   announces both, and does the work in a child that writes nothing
//   records  makes code that only its unwinding record explains, and writes that late
// STAMPS may be day, cycles or count for a clock that is not the monotonic one, and FLAGS the header's flags.
// With BUFFERED=1, the records reach the file at exit.
// BACKING may be memfd, file or deleted, for code that is mapped from one.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cpu.h"
#include "spin.h"

static FILE* dump;
static char dump_path[32];

static int is_set(const char* name, const char* value) {
  return getenv(name) != NULL && strcmp(getenv(name), value) == 0;
}

static unsigned char* map_code(void) {
  const int rights = PROT_READ | PROT_WRITE | PROT_EXEC;
  if (getenv("BACKING") == NULL) return mmap(NULL, 4096, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char path[] = "code-XXXXXX";
  const int file = is_set("BACKING", "memfd") ? memfd_create("code", 0) : mkstemp(path);
  if (is_set("BACKING", "deleted")) unlink(path);
  if (ftruncate(file, 2 << 16) != 0) abort();
  unsigned char* code = mmap(NULL, 4096, rights, MAP_SHARED, file, 1 << 16);
  close(file);
  return code;
}

static uint64_t timestamp(void) {
  static uint64_t count;
  if (is_set("STAMPS", "count")) return ++count;
  if (is_set("STAMPS", "cycles")) return read_cycles();
  struct timespec time;
  clock_gettime(is_set("STAMPS", "day") ? CLOCK_REALTIME : CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void put_record(uint64_t kind, uint64_t time, const uint64_t* words, size_t count, const void* rest,
                       size_t size) {
  const uint64_t start[] = {kind | (16 + 8 * count + size) << 32, time};
  fwrite(start, sizeof start, 1, dump);
  fwrite(words, 8, count, dump);
  fwrite(rest, size, 1, dump);
  if (!is_set("BUFFERED", "1")) fflush(dump);
}

static void put_load(const unsigned char* code, const char* name, uint64_t index, uint64_t time) {
  if (dump == NULL) {
    snprintf(dump_path, sizeof dump_path, "jit-%d.dump", getpid());
    dump = fopen(dump_path, "w+");
    const uint32_t header[10] = {0x4A695444, 1, 40, 0, 0, (uint32_t)getpid(), 0, 0, (uint32_t)is_set("FLAGS", "1")};
    fwrite(header, sizeof header, 1, dump);
    if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED) abort();
  }
  const uint64_t address = (uintptr_t)code;
  if (memcmp(code, kOpaque, kCodeSize) == 0) {
    put_record(4, time, (uint64_t[]){sizeof kFrames, 0, 0}, 3, kFrames, sizeof kFrames);
  }
  put_record(2, time, (uint64_t[]){address, 1, address, 40 + index}, 4, "source.tiny", sizeof "source.tiny");
  char rest[64] = {0};
  memcpy(stpcpy(rest, name) + 1, code, kCodeSize);
  put_record(0, time, (uint64_t[]){(uint64_t)getpid(), address, address, kCodeSize, index}, 5, rest, sizeof rest);
}

static void put_map(const unsigned char* light, const unsigned char* heavy, int is_given) {
  char path[32];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  usleep(60000);  // So that no sample draws attention to the file.
  if (is_given && link("given.map", path) != 0) abort();
  FILE* map = fopen(path, "a");
  fprintf(map, "%p %x generated_light\n%p %x generated_heavy\n", (void*)light, kCodeSize, (void*)heavy, kCodeSize);
  fclose(map);
  usleep(100000);
  unlink(path);
}

REAL_FUNCTION void payload(void) { spin(1); }

REAL_FUNCTION void run(unsigned char* code, double seconds) {
  FOR_CPU_SECONDS(seconds)((void (*)(void (*)(void)))code)(payload);
}

int main(int argc, char** argv) {
#define MODE_IS(name) (strcmp(argv[1], name) == 0)
  const double quarter = (argc > 2 ? atof(argv[2]) : 0.5) / 4;
  unsigned char* light = map_code();
  unsigned char* heavy = MODE_IS("reuse") || MODE_IS("moved") ? light : light + 256;
  for (size_t offset = 0; offset < 1024; offset += 256)
    memcpy(light + offset, MODE_IS("records") ? kOpaque : kPlain, kCodeSize);
  __builtin___clear_cache((char*)light, (char*)light + 1024);
  const uint64_t made = timestamp();

  if (MODE_IS("reuse") || MODE_IS("moved") || MODE_IS("forked")) put_load(heavy, "generated_heavy", 1, made);
  if (MODE_IS("forked")) {
    put_load(light, "generated_light", 2, made);
    if (fork() != 0) return wait(NULL) < 0;
  }
  run(heavy, quarter);
  if (MODE_IS("moved")) {
    heavy += 512;
    const uint64_t to = (uintptr_t)heavy;
    put_record(1, timestamp(), (uint64_t[]){(uint64_t)getpid(), to, to - 512, to, kCodeSize, 1}, 6, "", 0);
  }
  run(heavy, 2 * quarter);
  if (MODE_IS("reuse") || MODE_IS("moved")) put_load(light, "generated_light", 2, timestamp());
  run(light, quarter);

  if (MODE_IS("map") || MODE_IS("given")) put_map(light, heavy, MODE_IS("given"));
  if (MODE_IS("late") || MODE_IS("records")) {
    put_load(heavy, "generated_heavy", 1, made);
    put_load(light, "generated_light", 2, made);
  }
  if (MODE_IS("late")) {
    usleep(300000);
    unlink(dump_path);
  }
  return 0;
}
