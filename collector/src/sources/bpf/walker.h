// What every runtime's walker uses. All are compiled as one unit, so their names start with the runtime's.
//
// A walker is a program with the runtime's name. It adds words to the record, and ends with `send`. A loop's body is
// a global function, which the verifier checks only once; it keeps its state in the scratch space.

#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef int s32;
typedef long long s64;

#define SECTION(name) __attribute__((section(name), used))
#define PROGRAM SECTION("perf_event")
#define INLINE static inline __attribute__((always_inline))
#define GLOBAL __attribute__((noinline))
// The loader gives such a structure's fields their offsets in the running kernel.
#define OF_KERNEL __attribute__((preserve_access_index))
#define MAP(name, kind, entries, Key, Value) \
    struct { int (*type)[kind]; int (*max_entries)[entries]; Key *key; Value *value; } name SECTION(".maps")

// From `linux/bpf.h`.
enum { HASH_MAP = 1, PROGRAM_MAP = 3, EVENT_MAP = 4, PER_CPU_MAP = 6, LRU_MAP = 9 };
static void *(*const map_lookup)(void *map, const void *key) = (void *)1;
static long (*const map_update)(void *map, const void *key, const void *value, u64 flags) = (void *)2;
static long (*const tail_call)(void *context, void *map, u32 index) = (void *)12;
static u64 (*const current_pid_and_tid)(void) = (void *)14;
static long (*const event_output)(void *context, void *map, u64 flags, void *data, u64 size) = (void *)25;
static void *(*const current_task)(void) = (void *)35;
static long (*const read_user)(void *to, u32 size, u64 from) = (void *)112;
static long (*const read_kernel)(void *to, u32 size, const void *from) = (void *)113;
static long (*const read_user_text)(void *to, u32 size, u64 from) = (void *)114;

// What a program returns to have the kernel write its usual sample.
#define KEEP_SAMPLE 1
#define THIS_CPU 0xffffffffULL
#define MOST_SETTINGS 32
// A value for each CPU may have 32 KiB.
#define MOST_WORDS 3900

struct scratch {
    // Those of the sampled process, as its runtime's reader gave them.
    u64 settings[MOST_SETTINGS];
    u64 state[8];
    // For one structure of the process at a time.
    u8 buffer[512 + 8];
    u64 length;
    // The record: which attachment it was made for, and `length` words.
    u64 attachment;
    u64 words[MOST_WORDS];
};

MAP(scratches, PER_CPU_MAP, 1, u32, struct scratch);
// The loader makes this an entry for each CPU. Maps of descriptors take no types.
struct { int (*type)[EVENT_MAP]; int (*key_size)[4]; int (*value_size)[4]; } outputs SECTION(".maps");

struct thread_struct {
#if defined(TARGET_x86_64)
    u64 fsbase;
#else
    struct { u64 tp_value; } uw;
#endif
} OF_KERNEL;

struct task_struct {
    struct thread_struct thread;
    struct task_struct *group_leader;
    struct pid *thread_pid;
} OF_KERNEL;

INLINE struct scratch *get_scratch(void) {
    u32 only = 0;
    return map_lookup(&scratches, &only);
}

// Zero where it cannot be read.
INLINE u64 user_word(u64 address) {
    u64 word;
    read_user(&word, sizeof word, address);
    return word;
}

// Says whether the start of a structure could be read into the buffer.
INLINE int read_structure(struct scratch *scratch, u64 address, u64 size) {
    return read_user(scratch->buffer, size & 511, address) == 0;
}

#define FIELD(scratch, Type, offset) (*(Type *)((scratch)->buffer + ((offset) & (512 - sizeof(Type)))))

// Room for `count` more words of the record, or null. `count` is a constant.
INLINE u64 *add_words(struct scratch *scratch, u64 count) {
    u64 length = scratch->length;
    if (length > MOST_WORDS - count) return 0;
    scratch->length = length + count;
    return scratch->words + length;
}

// Where the thread's local storage is. On x86-64 that is also its `pthread_t`, and on aarch64 a little above.
INLINE u64 thread_pointer(void) {
    struct task_struct *task = current_task();
    u64 pointer;
#if defined(TARGET_x86_64)
    read_kernel(&pointer, sizeof pointer, &task->thread.fsbase);
#else
    read_kernel(&pointer, sizeof pointer, &task->thread.uw.tp_value);
#endif
    return pointer;
}

INLINE int is_own_pthread(u64 pthread, u64 thread_pointer) {
    return thread_pointer - pthread < 4096;
}

// Writes the record to the ring of samples, just before the sample that it belongs to.
INLINE int send(void *context, struct scratch *scratch) {
    u64 length = scratch->length;
    if (length <= MOST_WORDS) event_output(context, &outputs, THIS_CPU, &scratch->attachment, 8 * (length + 1));
    return KEEP_SAMPLE;
}
