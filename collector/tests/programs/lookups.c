// lookups MILLISECONDS: reads a BPF map for so much CPU time, and then waits for its input to end. The kernel runs no
// BPF program during a lookup, as it runs none during a tracing tool's.

#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// Hashing it takes nearly all of the time.
static char key[1 << 15];

int main(int count, char **arguments) {
    union bpf_attr table = {.map_type = BPF_MAP_TYPE_HASH, .key_size = sizeof key, .value_size = 4, .max_entries = 1};
    int map = syscall(SYS_bpf, BPF_MAP_CREATE, &table, sizeof table), value;
    if (count != 2 || map < 0) return 1;
    union bpf_attr lookup = {.map_fd = map, .key = (long)key, .value = (long)&value};
    while (clock() < atol(arguments[1]) * (CLOCKS_PER_SEC / 1000)) {
        for (int round = 0; round < 100; round++) syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &lookup, sizeof lookup);
    }
    puts("ready");
    fflush(stdout);
    getchar();
}
