/* Work that is measured in the thread's own CPU time, so that a loaded machine changes no share. */
#include <time.h>

#define FUNCTION __attribute__((noinline, noclone, used))
/* Keeps a call from becoming a jump, which would leave no frame. */
#define AFTER_CALL() __asm__ volatile("" ::: "memory")

static inline __attribute__((always_inline)) long used_nanoseconds(void) {
  struct timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return used.tv_sec * 1000000000 + used.tv_nsec;
}

static inline __attribute__((always_inline)) void spin(long milliseconds) {
  long end = used_nanoseconds() + milliseconds * 1000000;
  do {
    for (volatile int step = 0; step < 100000; step++) {}
  } while (used_nanoseconds() < end);
}
