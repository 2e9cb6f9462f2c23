/* Work that is measured in the thread's own CPU time, so that a loaded machine changes no share. */
#include <time.h>

#define FUNCTION __attribute__((noinline, noclone, used))
/* Keeps a call from becoming a jump, which would leave no frame. */
#define AFTER_CALL() __asm__ volatile("" ::: "memory")

static inline __attribute__((always_inline)) void spin(long milliseconds) {
  struct timespec start, now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  do {
    for (volatile int step = 0; step < 100000; step++) {}
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < milliseconds);
}
