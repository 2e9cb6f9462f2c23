// BPF's maps and helpers, and the kernel's structures.

#pragma once

#include "types.h"

#define SECTION(name) __attribute__((section(name), used))
#define PROGRAM SECTION("perf_event")
#define GLOBAL __attribute__((noinline))
// The loader gives such a structure's fields their offsets in the running kernel.
#define OF_KERNEL __attribute__((preserve_access_index))
#define MAP(name, kind, entries, Key, Value) \
    struct { int (*type)[kind]; int (*max_entries)[entries]; Key *key; Value *value; } name SECTION(".maps")

// The kernel lets only programs with a licence that suits its own read a process's memory.
char licence[] SECTION("license") = "Dual BSD/GPL";

// From `linux/bpf.h`.
static void *(*const map_lookup)(void *map, const void *key) = (void *)1;
static long (*const map_update)(void *map, const void *key, const void *value, u64 flags) = (void *)2;
static long (*const tail_call)(void *context, void *map, u32 index) = (void *)12;
static u64 (*const current_pid_and_tid)(void) = (void *)14;
static long (*const event_output)(void *context, void *map, u64 flags, void *data, u64 size) = (void *)25;
static void *(*const current_task)(void) = (void *)35;
static long (*const read_user)(void *to, u32 size, u64 from) = (void *)112;
static long (*const read_kernel)(void *to, u32 size, const void *from) = (void *)113;
static long (*const read_user_text)(void *to, u32 size, u64 from) = (void *)114;

struct thread_struct {
#if defined(TARGET_x86_64)
    u64 fsbase;
#define THREAD_POINTER thread.fsbase
#else
    struct { u64 tp_value; } uw;
#define THREAD_POINTER thread.uw.tp_value
#endif
} OF_KERNEL;

struct ns_common { u32 inum; } OF_KERNEL;
struct pid_namespace { struct ns_common ns; } OF_KERNEL;
// Its layout has never changed.
struct upid { u32 nr; struct pid_namespace *ns; };
struct pid { u32 level; struct upid numbers[1]; } OF_KERNEL;

struct sched_entity { u64 sum_exec_runtime; } OF_KERNEL;
struct sched_info { u64 pcount, run_delay; } OF_KERNEL;

struct task_struct {
    struct thread_struct thread;
    struct task_struct *group_leader, *real_parent;
    struct pid *thread_pid;
    void *stack;
    u64 start_time, nvcsw;
    u32 pid, tgid, flags, __state, exit_state, on_cpu, wake_cpu;
    struct sched_entity se;
    struct sched_info sched_info;
} OF_KERNEL;

// Where the thread's local storage is. On x86-64 that is also its `pthread_t`, and on aarch64 a little above.
INLINE u64 thread_pointer(void) {
    struct task_struct *task = current_task();
    u64 pointer;
    read_kernel(&pointer, sizeof pointer, &task->THREAD_POINTER);
    return pointer;
}

INLINE u64 thread_start_time(void) {
    struct task_struct *task = current_task();
    u64 time;
    read_kernel(&time, sizeof time, &task->start_time);
    return time;
}

#if defined(TARGET_x86_64)
// The kernel keeps them at the top of the thread's own stack. That is twice as large under KASAN, and ends in two
// spare words under FRED. A helper that knows came only with kernel 5.15.
INLINE int user_registers(struct saved_registers *registers) {
    struct task_struct *task = current_task();
    u8 *stack;
    read_kernel(&stack, sizeof stack, &task->stack);
#pragma unroll
    for (int index = 0; index < 4; index++) {
        read_kernel(registers, sizeof *registers, stack + (16384 << index / 2) - 16 * (index % 2) - sizeof *registers);
        if ((u16)registers->cs == 0x33 && (u16)registers->ss == 0x2b) return 1;
    }
    return 0;
}
#endif
