// All that the workloads have to say differently for each CPU.
#pragma once

enum { kCodeSize = 24 };

// kPlain is a function with no frame pointer that calls its argument. kOpaque does the same, and ends in a jump that
// does not show as a return. kFrames describes that one: a CIE with the usual entry rule, an FDE for the kCodeSize
// bytes before it, and the terminator.
#if defined(__x86_64__)

// sub $24,%rsp; call *%rdi; add $24,%rsp; and then `ret`, or: pop %rcx; jmp *%rcx
static const unsigned char kPlain[kCodeSize] = {0x48, 0x83, 0xec, 24, 0xff, 0xd7, 0x48, 0x83, 0xc4, 24, 0xc3};
static const unsigned char kOpaque[kCodeSize] = {0x48, 0x83, 0xec, 24,   0xff, 0xd7, 0x48,
                                                 0x83, 0xc4, 24,   0x59, 0xff, 0xe1};
static const unsigned kFrames[] = {20, 0,    0x00527a01, 0x01107801, 0x08070c1b, 0x00000190, 20,
                                   28, -56U, kCodeSize,  0x200e4400, 0x00080e46, 0};
static inline unsigned long read_cycles(void) { return __builtin_ia32_rdtsc(); }
#define CALL_AND_RETURN(function) "push %rax; call " function "; pop %rax; ret"
#define JUMP_ONTO_STACK(function) "mov %0, %%rsp; push $0; jmp " function

#elif defined(__aarch64__)

// str x30,[sp,#-32]!; blr x0; and then: ldr x30,[sp],#32; ret, or: ldr x1,[sp],#32; br x1
static const unsigned kPlain[kCodeSize / 4] = {0xf81e0ffe, 0xd63f0000, 0xf84207fe, 0xd65f03c0};
static const unsigned kOpaque[kCodeSize / 4] = {0xf81e0ffe, 0xd63f0000, 0xf84207e1, 0xd61f0020};
static const unsigned kFrames[] = {16,   0,         0x00527a01, 0x011e7804, 0x001f0c1b, 24, 24,
                                   -52U, kCodeSize, 0x200e4100, 0x0e42049e, 0x011e0900, 0};
static inline unsigned long read_cycles(void) {
  unsigned long count = 0;
  __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count));
  return count;
}
#define CALL_AND_RETURN(function) "str x30, [sp, #-16]!; bl " function "; ldr x30, [sp], #16; ret"
#define JUMP_ONTO_STACK(function) "mov sp, %0; mov x30, #0; b " function

#endif
