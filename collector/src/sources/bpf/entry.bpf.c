// Runs at each sample, and passes those of attached processes on to their runtime's walker.

#include "walker.h"

// The kernel lets only programs with a licence that suits its own read a process's memory.
char licence[] SECTION("license") = "Dual BSD/GPL";

struct process {
    u64 walker;
    u64 attachment;
    u64 settings[MOST_SETTINGS];
};

MAP(processes, HASH_MAP, 4096, u32, struct process);
struct { int (*type)[PROGRAM_MAP]; int (*max_entries)[16]; int (*key_size)[4]; int (*value_size)[4]; } walkers SECTION(".maps");

// The device and inode of the collector's pid namespace, unless that is the host's.
const volatile u64 pid_namespace[2] = {0, 0};

PROGRAM int entry(void *context) {
    struct { u32 tid, pid; } ids = {0, current_pid_and_tid() >> 32};
    if (pid_namespace[1] && current_ids_in(pid_namespace[0], pid_namespace[1], &ids, sizeof ids)) return KEEP_SAMPLE;
    struct process *process = map_lookup(&processes, &ids.pid);
    if (!process) return KEEP_SAMPLE;
    struct scratch *scratch = get_scratch();
    if (!scratch) return KEEP_SAMPLE;
    __builtin_memcpy(scratch->settings, process->settings, sizeof scratch->settings);
    scratch->attachment = process->attachment;
    scratch->length = 0;
    tail_call(context, &walkers, process->walker);
    return KEEP_SAMPLE;
}
