// Runs at each sample, and passes those of attached processes on to their runtime's walker.

#include "walker.h"

struct process {
    u64 walker;
    u64 attachment;
    u64 settings[MOST_SETTINGS];
};

MAP(processes, HASH_MAP, 4096, u32, struct process);
struct { int (*type)[PROGRAM_MAP]; int (*max_entries)[16]; int (*key_size)[4]; int (*value_size)[4]; } walkers SECTION(".maps");

// The inode of the collector's pid namespace, or 0 if that is the host's.
const volatile u64 pid_namespace = 0;

#define DEEPEST_NAMESPACE 8

// The kernel's helper for this fails for a process in a namespace below the collector's.
INLINE u32 pid_in_namespace(void) {
    struct task_struct *task = current_task();
    struct pid *pid;
    u32 deepest, inode;
    read_kernel(&task, sizeof task, &task->group_leader);
    read_kernel(&pid, sizeof pid, &task->thread_pid);
    read_kernel(&deepest, sizeof deepest, &pid->level);
    u8 *numbers = (u8 *)&pid->numbers;
    for (u32 level = 1; level <= DEEPEST_NAMESPACE && level <= deepest; level++) {
        struct upid number;
        read_kernel(&number, sizeof number, numbers + level * sizeof number);
        read_kernel(&inode, sizeof inode, &number.ns->ns.inum);
        if (inode == pid_namespace) return number.nr;
    }
    return 0;
}

PROGRAM int entry(void *context) {
    u32 pid = pid_namespace ? pid_in_namespace() : current_pid_and_tid() >> 32;
    struct process *process = map_lookup(&processes, &pid);
    if (!process) return KEEP_SAMPLE;
    struct scratch *scratch = get_scratch();
    if (!scratch) return KEEP_SAMPLE;
    __builtin_memcpy(scratch->settings, process->settings, sizeof scratch->settings);
    scratch->attachment = process->attachment;
    scratch->length = 0;
    tail_call(context, &walkers, process->walker);
    return KEEP_SAMPLE;
}
