// What every runtime's walker uses. All are compiled as one unit, so their names start with the runtime's.
//
// A walker is a program with the runtime's name. It adds words to the record, and ends with `send`. A loop's body is
// a global function, which the verifier checks only once; it keeps its state in the scratch space.
//
// Walkers are compiled twice: for the kernel, which runs them at each sample, and into the collector, which runs them on
// threads that wait.

#pragma once

#include "types.h"
#if defined(IN_COLLECTOR)
#include "in_collector.h"
#else
#include "in_kernel.h"
#endif

// What a program returns to have the kernel write its usual sample.
#define KEEP_SAMPLE 1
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

INLINE int is_own_pthread(u64 pthread, u64 thread_pointer) {
    return thread_pointer - pthread < 4096;
}

#if defined(IN_COLLECTOR)
INLINE int send(void *context, struct scratch *scratch) {
    if (scratch->length <= MOST_WORDS) waiting->keep_record(waiting->caller, &scratch->attachment, scratch->length + 1);
    return KEEP_SAMPLE;
}
#else
#define THIS_CPU 0xffffffffULL

// The loader makes this an entry for each CPU. Maps of descriptors take no types.
struct { int (*type)[EVENT_MAP]; int (*key_size)[4]; int (*value_size)[4]; } outputs SECTION(".maps");

// Writes the record to the ring of samples, just before the sample that it belongs to.
INLINE int send(void *context, struct scratch *scratch) {
    u64 length = scratch->length;
    if (length <= MOST_WORDS) event_output(context, &outputs, THIS_CPU, &scratch->attachment, 8 * (length + 1));
    return KEEP_SAMPLE;
}
#endif
