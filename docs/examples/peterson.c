// Two threads add to one counter under Peterson's lock, for the given number of seconds.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static volatile int wants[2], turn, stop;
static volatile long counter;

static void lock(int me) {
    wants[me] = 1;
    turn = 1 - me;
    // Without this, the reads below may pass the writes above, and both threads enter.
    atomic_thread_fence(memory_order_seq_cst);
    while (wants[1 - me] && turn != me) {}
    atomic_thread_fence(memory_order_acquire);
}

static void unlock(int me) {
    atomic_thread_fence(memory_order_seq_cst);
    wants[me] = 0;
}

// The scheduler may otherwise leave both threads on one CPU, where they only take turns.
static void take_own_cpu(pthread_t thread, int skipped) {
    cpu_set_t allowed, own;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&own);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && skipped-- == 0) CPU_SET(cpu, &own);
    pthread_setaffinity_np(thread, sizeof own, &own);
}

static void *contend(void *argument) {
    int me = (intptr_t)argument;
    intptr_t rounds = 0;
    for (; !stop; rounds++) {
        lock(me);
        counter++;
        unlock(me);
    }
    return (void *)rounds;
}

int main(int count, char **words) {
    int seconds = count > 1 ? atoi(words[1]) : 10;
    pthread_t threads[2];
    void *rounds[2];
    for (intptr_t me = 0; me < 2; me++) pthread_create(&threads[me], NULL, contend, (void *)me);
    for (int me = 0; me < 2; me++) take_own_cpu(threads[me], me);
    sleep(seconds);
    stop = 1;
    for (int me = 0; me < 2; me++) pthread_join(threads[me], &rounds[me]);
    printf("%ld rounds on %.2f CPUs\n", counter, (double)clock() / CLOCKS_PER_SEC / seconds);
    return counter != (intptr_t)rounds[0] + (intptr_t)rounds[1];
}
