// The shim is linked against this in place of libc, so it asks for no version of any symbol, and its link fails if it
// uses anything else. Each of these is in musl, and in glibc from 2.17 on. None of this is ever loaded.
#define STAND_IN(name) __asm__(".globl " #name "; .type " #name ", %function; " #name ": nop");

STAND_IN(dl_iterate_phdr)
STAND_IN(getauxval)
STAND_IN(memcpy)
STAND_IN(memmove)
STAND_IN(memset)
STAND_IN(strlen)
STAND_IN(strncmp)

char** environ;
