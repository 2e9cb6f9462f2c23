// A nearly idle service: `ticking TICKS MILLISECONDS FAULTS` wakes so many times, so far apart, for so many
// page faults each. It first says that it is ready and waits for its input to end, and last prints the
// nanoseconds of CPU time that the ticks took.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "spin.h"

int main(int count, char **words) {
    long ticks = atol(words[1]), milliseconds = atol(words[2]), faults = atol(words[3]);
    volatile char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    puts("ready");
    fflush(stdout);
    getchar();
    long before = used_nanoseconds();
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (long tick = 0; tick < ticks; tick++) {
        due.tv_nsec += milliseconds * 1000000;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        for (long i = 0; i < faults; i++) {
            *page = 1;
            madvise((void *)page, 1, MADV_DONTNEED);
        }
    }
    printf("%ld\n", used_nanoseconds() - before);
    return 0;
}
