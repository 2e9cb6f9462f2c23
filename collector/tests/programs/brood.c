/* brood CHILDREN FAULTS MILLISECONDS: forks and waits in turns, on one CPU. Each child takes FAULTS page
   faults. The parent takes as many before each fork, and then spins. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static volatile char *page;
static long page_size, faults;

static inline __attribute__((always_inline)) void fault(void) {
  for (long done = 0; done < faults; done++) {
    *page = 1;
    madvise((void *)page, page_size, MADV_DONTNEED);
  }
}

FUNCTION void parent(long milliseconds) {
  fault();
  for (long end = used_nanoseconds() + milliseconds * 1000000; used_nanoseconds() < end;) {
    for (volatile int step = 0; step < 30000; step++) {}
  }
}

FUNCTION void child(void) {
  fault();
  _exit(0);
}

int main(int count, char **words) {
  if (count != 4) return 2;
  cpu_set_t cpu = {0};
  CPU_SET(sched_getcpu(), &cpu);
  sched_setaffinity(0, sizeof cpu, &cpu);
  page_size = sysconf(_SC_PAGESIZE);
  page = aligned_alloc(page_size, page_size);
  faults = atol(words[2]);
  for (long children = atol(words[1]); children > 0; children--) {
    parent(atol(words[3]));
    if (fork() == 0) child();
    wait(NULL);
  }
}
