// Runs for each thread of the host, and describes those of the profiled processes. Most have slept since the last
// time, and take one word.

#include "in_kernel.h"

#define KERNEL_FRAMES 48

enum { PF_IO_WORKER = 0x10, PF_KTHREAD = 0x200000 };
enum { TASK_INTERRUPTIBLE = 1, TASK_UNINTERRUPTIBLE = 2, TASK_STOPPED_OR_TRACED = 12, TASK_WAKING = 0x200 };
enum { BPF_F_NO_PREALLOC = 1 };

// As in `iterator.rs`.
enum { UNCHANGED, RUNNING, QUEUED, DISPLACED, SLEEPING, UNINTERRUPTIBLE, STOPPED };

struct record {
    u32 tid, status;
    u64 pid, turns, running_ns, queued_ns, waits;
    u64 pid_and_tid, start_time, thread_pointer;
    union { struct saved_registers registers; u64 room[36]; };
    u64 kernel_frames[KERNEL_FRAMES];
};

struct bpf_iter_meta { void *seq; } OF_KERNEL;
struct bpf_iter__task { struct bpf_iter_meta *meta; struct task_struct *task; } OF_KERNEL;

static u32 (*const current_cpu)(void) = (void *)8;
static long (*const write_out)(void *seq, const void *data, u32 size) = (void *)127;
static long (*const task_stack)(struct task_struct *task, void *to, u32 size, u64 flags) = (void *)141;
static void *(*const task_registers)(struct task_struct *task) = (void *)175;

#define GROWING_MAP(name, Value) \
    struct { int (*type)[HASH_MAP]; int (*max_entries)[65536]; int (*map_flags)[BPF_F_NO_PREALLOC]; u32 *key; Value *value; } name SECTION(".maps")

// The profiled processes.
GROWING_MAP(members, u8);
// By thread, how much it had run when it was last described asleep.
GROWING_MAP(asleep, u64);
// When `members` was last complete, on the monotonic clock.
MAP(listed_at, ARRAY_MAP, 1, u32, u64);
MAP(records, PER_CPU_MAP, 1, u32, struct record);

// How many pid namespaces are above the collector's.
INLINE u32 own_level(void) {
    struct task_struct *task = current_task();
    struct pid *pid;
    u32 level;
    read_kernel(&pid, sizeof pid, &task->thread_pid);
    read_kernel(&level, sizeof level, &pid->level);
    return level;
}

INLINE u32 id_at(struct task_struct *task, u32 level) {
    struct pid *pid = 0;
    u32 deepest = 0, id = 0;
    read_kernel(&pid, sizeof pid, &task->thread_pid);
    read_kernel(&deepest, sizeof deepest, &pid->level);
    if (level <= deepest) read_kernel(&id, sizeof id, (u8 *)&pid->numbers + level * sizeof(struct upid));
    return id;
}

// Whether the collector is in the host's pid namespace.
const volatile u8 sees_all = 0;

// A short process would often be over before the collector has heard of it.
INLINE int is_new_child(struct task_struct *task, u32 level) {
    u32 only = 0;
    u64 *listed = map_lookup(&listed_at, &only);
    if (!listed || task->group_leader->start_time < *listed) return 0;
    u32 parent = id_at(task->real_parent->group_leader, level);
    return map_lookup(&members, &parent) != 0;
}

INLINE u32 status_of(struct task_struct *task) {
    u32 state = task->__state;
    if (task->on_cpu) return RUNNING;
    if (!state || state & TASK_WAKING) return task->wake_cpu == current_cpu() ? DISPLACED : QUEUED;
    if (state & TASK_STOPPED_OR_TRACED) return STOPPED;
    return state & TASK_INTERRUPTIBLE ? SLEEPING : state & TASK_UNINTERRUPTIBLE ? UNINTERRUPTIBLE : STOPPED;
}

SECTION("iter/task") int threads(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;
    if (!task || task->flags & (PF_KTHREAD | PF_IO_WORKER) || task->exit_state) return 0;
    u32 level = sees_all ? 0 : own_level(), only = 0;
    u32 pid = sees_all ? task->tgid : id_at(task->group_leader, level);
    if (!map_lookup(&members, &pid) && !is_new_child(task, level)) return 0;

    // These come first, so that a later look at them tells whether all the rest is of one wait.
    u64 turns = task->sched_info.pcount, running_ns = task->se.sum_exec_runtime;
    asm volatile("" : "+r"(turns), "+r"(running_ns) : : "memory");
    u32 head[2] = {sees_all ? task->pid : id_at(task, level), UNCHANGED}, status = status_of(task);
    u64 *known = map_lookup(&asleep, &head[0]), progress = status >= SLEEPING ? turns + running_ns : ~0ULL;
    if (known && *known == progress && status >= SLEEPING) {
        write_out(context->meta->seq, head, sizeof head);
        return 0;
    }

    struct record *record = map_lookup(&records, &only);
    if (!record) return 0;
    if (known) *known = progress;
    else map_update(&asleep, &head[0], &progress, 0);
    record->tid = head[0];
    record->status = status;
    record->pid = pid;
    record->turns = turns;
    record->running_ns = running_ns;
    record->queued_ns = task->sched_info.run_delay;
    record->waits = task->nvcsw;
    record->pid_and_tid = (u64)task->tgid << 32 | task->pid;
    record->start_time = task->start_time;
    record->thread_pointer = task->THREAD_POINTER;
    if (status != RUNNING) {
        read_kernel(&record->registers, sizeof record->registers, task_registers(task));
        task_stack(task, record->kernel_frames, sizeof record->kernel_frames, 0);
    }
    write_out(context->meta->seq, record, sizeof *record);
    return 0;
}
