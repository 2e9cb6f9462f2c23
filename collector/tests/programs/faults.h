/* Page faults at will. They are taken on one CPU, since each has its own period. Needs _GNU_SOURCE. */
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile char *page;
static long page_size;

static inline void prepare_faults(void) {
  cpu_set_t cpu = {0};
  CPU_SET(sched_getcpu(), &cpu);
  sched_setaffinity(0, sizeof cpu, &cpu);
  page_size = sysconf(_SC_PAGESIZE);
  page = aligned_alloc(page_size, page_size);
}

static inline __attribute__((always_inline)) void fault_once(void) {
  *page = 1;
  madvise((void *)page, page_size, MADV_DONTNEED);
}
