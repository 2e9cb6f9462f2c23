// Makes known numbers of page faults, sleeps and moves between CPUs, and then spins, in a thread and in a
// child. With a fifth argument it first says that it is ready, and waits for its input to end.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static long faults, sleeps, moves, milliseconds;

static void *work(void *unused) {
    volatile char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < faults / 2; i++) {
        *page = 1;
        madvise((void *)page, 1, MADV_DONTNEED);
    }
    for (long i = 0; i < sleeps / 2; i++) usleep(50);
    cpu_set_t allowed, others;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (long i = 0; i < moves / 2; i++) {
        others = allowed;
        CPU_CLR(sched_getcpu(), &others);
        sched_setaffinity(0, sizeof others, &others);
    }
    spin(milliseconds / 2 - used_nanoseconds() / 1000000);
    return unused;
}

int main(int count, char **words) {
    faults = atol(words[1]), sleeps = atol(words[2]), moves = atol(words[3]), milliseconds = atol(words[4]);
    if (count > 5) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) work(NULL);
    else wait(NULL);
    return 0;
}
