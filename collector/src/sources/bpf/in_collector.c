// What `entry.bpf.c` does at a sample, for a thread that waits. `WALKERS` lists all of them.

#include "walker.h"

void flamekeep_run_walker(struct call *call) {
    struct scratch *scratch = get_scratch();
    __builtin_memcpy(scratch->settings, call->settings, sizeof scratch->settings);
    scratch->attachment = call->attachment;
    scratch->length = 0;
    waiting = call;
#define WALKER(program) \
    if (call->name_bytes == sizeof #program - 1 && !__builtin_memcmp(call->name, #program, sizeof #program - 1)) \
        program((void *)&call->thread->registers);
    WALKERS
}
