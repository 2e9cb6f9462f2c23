// What `in_kernel.h` gives a walker, for one that the collector runs on a thread which is not running.

#pragma once

#include "types.h"

#define PROGRAM static
#define GLOBAL static

// Each session has its own maps. A key takes the slot of any other that has the same remainder.
#define MAP(name, kind, entries, Key, Value) \
    static __thread struct { Key key; Value value; } name[kind == PER_CPU_MAP ? 1 : 1021]
#define SLOT(map, wanted) (*(map) + *(wanted) % (sizeof *(map) / sizeof **(map)))
// Only the one value of a map for each CPU has the key 0.
#define map_lookup(map, wanted) (SLOT(map, wanted)->key == *(wanted) ? &SLOT(map, wanted)->value : 0)
#define map_update(map, wanted, from, flags) (SLOT(map, wanted)->key = *(wanted), SLOT(map, wanted)->value = *(from))

// As `WaitingThread` in `sys/walker.rs`.
struct waiting_thread {
    u64 pid_and_tid, start_time, thread_pointer;
    union { struct saved_registers registers; u64 room[36]; };
};

// As `Call` there.
struct call {
    struct waiting_thread *thread;
    const char *name;
    u64 name_bytes, *settings, attachment;
    void *caller;
    _Bool (*read)(void *caller, void *to, u64 size, u64 from);
    void (*keep_record)(void *caller, u64 *words, u64 count);
};

static __thread struct call *waiting;

INLINE long read_user(void *to, u32 size, u64 from) {
    if (waiting->read(waiting->caller, to, size, from)) return 0;
    __builtin_memset(to, 0, size);
    return -1;
}

// Returns the length with the NUL, and writes nothing after that.
static long read_user_text(void *to, u32 size, u64 from) {
    u8 piece[64], *text = to;
    for (u32 length = 0;; length++, from++) {
        if ((!length || from % sizeof piece == 0) && read_user(piece, sizeof piece, from - from % sizeof piece)) {
            __builtin_memset(to, 0, size);
            return -1;
        }
        text[length] = length + 1 < size ? piece[from % sizeof piece] : 0;
        if (!text[length]) return length + 1;
    }
}

INLINE u64 current_pid_and_tid(void) {
    return waiting->thread->pid_and_tid;
}

INLINE u64 thread_pointer(void) {
    return waiting->thread->thread_pointer;
}

INLINE u64 thread_start_time(void) {
    return waiting->thread->start_time;
}

INLINE int user_registers(struct saved_registers *registers) {
    *registers = waiting->thread->registers;
    return 1;
}
