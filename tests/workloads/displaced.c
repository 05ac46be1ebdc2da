// Runs code that is not in the file where a profiler would look for it: main > run > entry > hidden.
// Usage: displaced MODE FILE [SECONDS]. With -DLIBRARY, it is the library to give as FILE.
//   unlinked  loads a copy of FILE, which it deletes at once
//   memfd     loads a copy in a memfd, and keeps the descriptor
//   closed    does so, and closes it
//   program   runs FILE, which is this program, from a memfd; that then goes on as for memfd, with library.so
//   member    maps the library from its place in FILE, which is any kind of archive that keeps it on a page
//   huge      goes on as for memfd, with all of its own text moved to anonymous memory
// With HELD set, it keeps that file open. It makes the file "ready" when all is in place.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "spin.h"

#ifdef LIBRARY

REAL_FUNCTION static void hidden(void) { spin(3); }

void entry(void) {
  hidden();
  NO_TAIL_CALL();
}

#else

typedef void Entry(void);

static int fill(int copy, const char* path) {
  const int original = open(path, O_RDONLY | O_CLOEXEC);
  while (sendfile(copy, original, NULL, 1 << 20) > 0) continue;
  close(original);
  return copy;
}

// The copy is opened through /proc, so that no path ever leads to it while it is mapped.
static Entry* load(int copy, int is_kept) {
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
  void* library = dlopen(path, RTLD_NOW);
  if (!is_kept) close(copy);
  return (Entry*)dlsym(library, "entry");
}

static Entry* map_member(const char* path) {
  const int archive = open(path, O_RDONLY);
  const size_t page = (size_t)getpagesize();
  const char* bytes = mmap(NULL, (size_t)lseek(archive, 0, SEEK_END), PROT_READ, MAP_PRIVATE, archive, 0);
  size_t start = page;
  while (memcmp(bytes + start, ELFMAG, SELFMAG) != 0) start += page;
  const Elf64_Ehdr* header = (const Elf64_Ehdr*)(bytes + start);
  const Elf64_Phdr* code = (const Elf64_Phdr*)(bytes + start + header->e_phoff);
  while (code->p_type != PT_LOAD || (code->p_flags & PF_X) == 0) ++code;
  const size_t skipped = code->p_offset % page;
  char* text = mmap(NULL, skipped + code->p_filesz, PROT_READ | PROT_EXEC, MAP_PRIVATE, archive,
                    (off_t)(start + code->p_offset - skipped));
  return (Entry*)(text + skipped + (header->e_entry - code->p_vaddr));
}

static int move_text(struct dl_phdr_info* program, size_t size, void* unused) {
  (void)size, (void)unused;
  const Elf64_Phdr* code = program->dlpi_phdr;
  while (code->p_type != PT_LOAD || (code->p_flags & PF_X) == 0) ++code;
  const size_t skipped = code->p_vaddr % (size_t)getpagesize();
  const size_t length = skipped + code->p_filesz;
  char* text = (char*)(program->dlpi_addr + code->p_vaddr - skipped);  // NOLINT(performance-no-int-to-ptr)
  char* copy = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(copy, text, length);
  __builtin___clear_cache(copy, copy + length);
  mprotect(copy, length, PROT_READ | PROT_EXEC);
  if (mremap(copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, text) != text) abort();
  return 1;
}

REAL_FUNCTION void run(Entry* entry, double seconds) {
  close(open("ready", O_CREAT | O_WRONLY, 0666));
  FOR_CPU_SECONDS(seconds) entry();
}

int main(int argc, char** argv) {
#define MODE_IS(name) (strcmp(argv[1], name) == 0)
  if (getenv("HELD") != NULL && open(getenv("HELD"), O_RDONLY) < 0) abort();
  if (MODE_IS("program")) {
    const int program = fill(memfd_create("program", MFD_CLOEXEC), argv[2]);
    argv[1] = "memfd";
    argv[2] = "library.so";
    return fexecve(program, argv, environ);
  }
  Entry* entry = NULL;
  if (MODE_IS("member")) {
    entry = map_member(argv[2]);
  } else if (MODE_IS("unlinked")) {
    char path[] = "unpacked-XXXXXX";
    const int copy = mkstemp(path);
    unlink(path);
    entry = load(fill(copy, argv[2]), 0);
  } else {
    entry = load(fill(memfd_create("library", 0), argv[2]), !MODE_IS("closed"));
  }
  if (MODE_IS("huge")) dl_iterate_phdr(move_text, NULL);
  run(entry, argc > 3 ? atof(argv[3]) : 0.3);
  return 0;
}

#endif
