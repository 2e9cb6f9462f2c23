// What all of the collector's C uses.

#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef int s32;
typedef long long s64;

#define INLINE static inline __attribute__((always_inline))

// From `linux/bpf.h`.
enum { HASH_MAP = 1, ARRAY_MAP = 2, PROGRAM_MAP = 3, EVENT_MAP = 4, PER_CPU_MAP = 6, LRU_MAP = 9 };

// The start of `pt_regs`, where the kernel keeps a thread's user registers.
struct saved_registers {
#if defined(TARGET_x86_64)
    u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, call, ip, cs, flags, sp, ss;
#else
    u64 x[31], sp, pc, state, first_argument, call;
#endif
};
